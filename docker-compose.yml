# docker compose up                    the service, at http://127.0.0.1:8000
# docker compose --profile demo up     the same, fed by simulated sensors
# docker compose exec minortrack cat /data/token     its token, unless MINORTRACK_TOKEN is set
# docker compose up nginx              the cluster profile, at port 8080: see docs/cluster.md

x-minortrack: &minortrack
  build: .
  image: minortrack
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *minortrack
  profiles: [cluster]
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on: [nats1, nats2, nats3]
  networks: [front, journal]
  environment:
    MINORTRACK_TOKEN:
    MINORTRACK_READ_TOKEN:
    MINORTRACK_JOURNAL: nats://minortrack:${NATS_PASSWORD:-}@nats1,nats2,nats3

x-nats: &nats
  image: docker.io/library/nats:2.10-alpine
  profiles: [cluster]
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [journal]
  entrypoint: [sh, -c]
  command:
    - |
      route=nats://route:$${PASSWORD:?set NATS_PASSWORD}
      export NATS_PASSWORD="'$$PASSWORD'"
      export NATS_ROUTES="['$$route@nats1:6222', '$$route@nats2:6222', '$$route@nats3:6222']"
      exec nats-server -c /etc/nats.conf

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

  nginx:
    image: docker.io/library/nginx:stable-alpine
    profiles: [cluster]
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp, /var/cache/nginx]
    security_opt: ["no-new-privileges:true"]
    depends_on:  # it looks their addresses up only when it starts
      server1: {condition: service_healthy, restart: true}
      server2: {condition: service_healthy, restart: true}
    networks: [front]
    ports: ["127.0.0.1:8080:8000"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]

  server1: *server
  server2: *server

  nats1:
    <<: *nats
    environment: {NATS_NAME: nats1, PASSWORD: "${NATS_PASSWORD:-}"}
    volumes: ["./deploy/nats.conf:/etc/nats.conf:ro", "nats1:/data"]

  nats2:
    <<: *nats
    environment: {NATS_NAME: nats2, PASSWORD: "${NATS_PASSWORD:-}"}
    volumes: ["./deploy/nats.conf:/etc/nats.conf:ro", "nats2:/data"]

  nats3:
    <<: *nats
    environment: {NATS_NAME: nats3, PASSWORD: "${NATS_PASSWORD:-}"}
    volumes: ["./deploy/nats.conf:/etc/nats.conf:ro", "nats3:/data"]

networks:
  front:
  journal: {internal: true}

volumes:
  data:
  nats1:
  nats2:
  nats3:
