# docker compose up                    the service, at http://127.0.0.1:8000
# docker compose --profile demo up     the same, fed by simulated sensors
# docker compose exec minortrack cat /data/token     its token, unless MINORTRACK_TOKEN is set
# docker compose --profile mqtt up     with a broker and both bridges: see docs/bridges.md
# docker compose up nginx              the cluster profile, at port 8080: see docs/cluster.md

# Each is passed on if it is set in the shell or in .env. The image sets host, port and data_dir.
x-settings: &settings
  MINORTRACK_LOG_LEVEL:
  MINORTRACK_JOURNAL:
  MINORTRACK_JOURNAL_REPLICAS:
  MINORTRACK_DURABILITY:
  MINORTRACK_CHECKPOINT_MB:
  MINORTRACK_IDLE_SECONDS:
  MINORTRACK_TOKEN:
  MINORTRACK_READ_TOKEN:
  MINORTRACK_ALLOWED_HOSTS:
  MINORTRACK_ALLOWED_ORIGINS:
  MINORTRACK_SSL_CERTFILE:
  MINORTRACK_SSL_KEYFILE:
  MINORTRACK_MAX_FRAME_MB:
  MINORTRACK_MAX_FRAME_SECONDS:
  MINORTRACK_MAX_SNAPSHOT_MB:
  MINORTRACK_MAX_DIM:
  MINORTRACK_MAX_ATOMS:
  MINORTRACK_MAX_STREAMS:
  MINORTRACK_MAX_CONNECTIONS:
  MINORTRACK_MAX_PRODUCERS:
  MINORTRACK_MAX_ALARM_EVENTS:
  MINORTRACK_MAX_RECORDINGS:
  MINORTRACK_MAX_MEMORY_MB:
  MINORTRACK_MAX_BUFFER_MB:
  MINORTRACK_CLIENT_TIMEOUT_SECONDS:
  MINORTRACK_MAX_DISK_MB:

x-built: &built
  image: {condition: service_completed_successfully}

x-minortrack: &minortrack
  image: minortrack
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-bridge: &bridge
  <<: *minortrack
  profiles: [mqtt]
  restart: unless-stopped
  healthcheck: {disable: true}
  depends_on:
    <<: *built
    minortrack: {condition: service_healthy}

x-server: &server
  <<: *minortrack
  profiles: [cluster]
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on:
    <<: *built
    nats1: {condition: service_started}
    nats2: {condition: service_started}
    nats3: {condition: service_started}
  networks: [front, journal]
  environment:
    <<: *settings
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
  # Only this service builds the image. Several that built it would race for its name.
  image:
    <<: *minortrack
    build: .
    pull_policy: build
    entrypoint: ["true"]
    healthcheck: {disable: true}
    network_mode: none

  minortrack:
    <<: *minortrack
    restart: unless-stopped
    stop_grace_period: 1m  # every stream is checkpointed
    depends_on: *built
    environment: *settings
    ports: ["127.0.0.1:${MINORTRACK_PORT:-8000}:8000"]
    volumes: ["data:/data"]

  demo:
    <<: *minortrack
    profiles: [demo]
    depends_on:
      <<: *built
      minortrack: {condition: service_healthy}
    healthcheck: {disable: true}
    environment: [MINORTRACK_TOKEN]
    volumes: ["data:/data:ro"]
    entrypoint: [sh, -c]
    command:
      - >-
        MINORTRACK_TOKEN=$${MINORTRACK_TOKEN:-$$(cat /data/token)}
        exec minortrack demo --url http://minortrack:8000 --duration inf

  mosquitto:
    image: docker.io/library/eclipse-mosquitto:2.0
    profiles: [mqtt]
    restart: unless-stopped
    user: mosquitto
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment: {PASSWORD: "${MINORTRACK_MQTT_PASSWORD:-}"}
    ports: ["127.0.0.1:1883:1883"]
    volumes: ["./deploy/mosquitto.conf:/etc/mosquitto.conf:ro", "mosquitto:/mosquitto/data"]
    entrypoint: [sh, -ec]
    command:
      - |
        umask 077
        printf 'plant:%s\n' "$${PASSWORD:?set MINORTRACK_MQTT_PASSWORD}" >/tmp/passwords
        mosquitto_passwd -U /tmp/passwords
        exec mosquitto -c /etc/mosquitto.conf

  mqtt:
    <<: *bridge
    environment:
      MINORTRACK_URL: http://minortrack:8000
      MINORTRACK_TOKEN:
      MINORTRACK_MQTT_USERNAME: plant
      MINORTRACK_MQTT_PASSWORD:
    volumes: ["mqtt:/data"]
    command: [mqtt, "mqtt://mosquitto", --topic, "plant/+/#", --stream, "{1}", --publish, minortrack]

  notify:
    <<: *bridge
    environment:
      MINORTRACK_URL: http://minortrack:8000
      MINORTRACK_TOKEN: ${MINORTRACK_READ_TOKEN:-${MINORTRACK_TOKEN:-}}
      MINORTRACK_NOTIFY_TARGETS:
      MINORTRACK_DASHBOARD_URL: ${MINORTRACK_DASHBOARD_URL:-http://127.0.0.1:8000}
    volumes: ["notify:/data"]
    command: [notify]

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
  mosquitto:
  mqtt:
  notify:
  nats1:
  nats2:
  nats3:
