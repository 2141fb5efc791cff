# docker compose up                    the service, at http://127.0.0.1:8000
# docker compose --profile demo up     the same, fed by simulated sensors
# docker compose exec minortrack cat /data/token     its token, unless MINORTRACK_TOKEN is set

x-minortrack: &minortrack
  build: .
  image: minortrack
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  minortrack:
    <<: *minortrack
    restart: unless-stopped
    stop_grace_period: 1m  # every stream is checkpointed
    environment: [MINORTRACK_TOKEN, MINORTRACK_READ_TOKEN]
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]

  demo:
    <<: *minortrack
    profiles: [demo]
    depends_on:
      minortrack: {condition: service_healthy}
    healthcheck: {disable: true}
    environment: [MINORTRACK_TOKEN]
    volumes: ["data:/data:ro"]
    entrypoint: [sh, -c]
    command:
      - >-
        MINORTRACK_TOKEN=$${MINORTRACK_TOKEN:-$$(cat /data/token)}
        exec minortrack demo --url http://minortrack:8000 --duration inf

volumes:
  data:
