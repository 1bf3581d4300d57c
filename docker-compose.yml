# Every role with its back ends, on one machine: `make image .env`, then `docker compose up --detach --wait`.
# docs/deploy.md is the manual.
name: ruleout

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-checked: &checked
  interval: 10s
  timeout: 8s
  retries: 3
  start_period: 90s

x-environment: &environment
  RULEOUT_NATS_URL: nats://ruleout:${NATS_PASSWORD:?run make .env}@nats:4222
  RULEOUT_MONGO_URL: mongodb://ruleout:${MONGO_PASSWORD:?run make .env}@mongo:27017/ruleout?authSource=admin
  RULEOUT_TELEMETRY__METRICS_PORT: "9464"
  RULEOUT_TELEMETRY__LOG_FORMAT: json
  OTEL_EXPORTER_OTLP_ENDPOINT:

x-tools-token: &tools-token
  RULEOUT_TOOLS__TOKEN: ${TOOLS_TOKEN:?run make .env}

x-models: &models {path: deploy/compose/models.env, required: false}

x-role: &role
  <<: *confined
  image: ${RULEOUT_IMAGE:-ruleout:latest}
  init: true
  stop_grace_period: 60s
  environment: *environment
  networks: [default, backends]
  volumes:
    - ${RULEOUT_CONFIG:-./deploy/compose/config}:/etc/ruleout:ro
    - data:/var/lib/ruleout
  depends_on:
    nats: {condition: service_healthy}
    mongo: {condition: service_healthy}
  healthcheck:
    <<: *checked
    test:
      - CMD
      - python
      - -c
      - import urllib.request as it; it.build_opener(it.ProxyHandler({})).open("http://127.0.0.1:8080/readyz")

x-backend: &backend
  <<: *confined
  networks: [backends]

services:
  api:
    <<: *role
    command: serve api --port 8080
    ports:
      - ${RULEOUT_BIND:-127.0.0.1}:${RULEOUT_HTTP_PORT:-8080}:8080
      - ${RULEOUT_BIND:-127.0.0.1}:${RULEOUT_GRPC_PORT:-7411}:7411
    env_file: [*models, {path: deploy/compose/api.env, required: false}]
    environment:
      <<: *environment
      RULEOUT_API_TOKEN: ${ADMIN_TOKEN:?run make .env}
      RULEOUT_API__GRPC_PORT: "7411"

  orchestrator:
    <<: *role
    command: serve orchestrator --port 8080

  agents:
    <<: *role
    command: serve agents --port 8080
    env_file: [*models]
    environment:
      <<: [*environment, *tools-token]
      RULEOUT_TOOLS__ADDRESS: tools:7412
      RULEOUT_LEARNING__ADDRESS: learning:7413

  scorer:
    <<: *role
    command: serve scorer --port 8080
    env_file: [*models]

  tools:
    <<: *role
    command: serve tools --port 8080
    env_file: [{path: deploy/compose/sources.env, required: false}]
    environment:
      <<: [*environment, *tools-token]
      RULEOUT_TOOLS__LISTEN: 0.0.0.0:7412

  learning:
    <<: *role
    command: serve learning --port 8080
    environment:
      <<: [*environment, *tools-token]
      RULEOUT_LEARNING__LISTEN: 0.0.0.0:7413
      RULEOUT_QDRANT_URL: http://qdrant:6333
      RULEOUT_QDRANT__API_KEY: &qdrant-key ${QDRANT_API_KEY:?run make .env}

  nats:
    <<: *backend
    image: nats:2.11-alpine
    command: nats-server --config /etc/nats/ruleout.conf --addr 0.0.0.0 --port 4222 --http_port 8222 --jetstream --store_dir /data
    environment:
      # NATS parses the value, and without the quotes would take one that starts with a digit for a number.
      NATS_PASSWORD: '"${NATS_PASSWORD}"'
    volumes:
      - ./deploy/compose/nats.conf:/etc/nats/ruleout.conf:ro
      - nats:/data
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  mongo:
    <<: *backend
    image: mongo:8.0
    user: mongodb
    command: mongod --auth --bind_ip 0.0.0.0 --port 27017 --dbpath /data/db --nounixsocket --quiet --wiredTigerCacheSizeGB 1
    stop_grace_period: 60s
    environment:
      MONGO_INITDB_ROOT_USERNAME: ruleout
      MONGO_INITDB_ROOT_PASSWORD: ${MONGO_PASSWORD}
    volumes: ["mongo:/data/db"]
    healthcheck:
      <<: *checked
      # By name: while the image makes the user, a server that is about to stop listens on loopback.
      test: [CMD, bash, -c, ": < /dev/tcp/mongo/27017"]

  qdrant:
    <<: *backend
    image: qdrant/qdrant:v1.20.1-unprivileged
    environment:
      QDRANT__SERVICE__API_KEY: *qdrant-key
      QDRANT__TELEMETRY_DISABLED: "true"
      QDRANT__STORAGE__SNAPSHOTS_PATH: /qdrant/storage/snapshots
      QDRANT_INIT_FILE_PATH: /tmp/initialized
    volumes: ["qdrant:/qdrant/storage"]
    healthcheck:
      <<: *checked
      # The image has no HTTP client.
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/6333"]

networks:
  backends: {internal: true}

volumes:
  data:
  nats:
  mongo:
  qdrant:
