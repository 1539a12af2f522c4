# docs/deployment.md has the steps. Secrets come from .env: see .env.example.
name: markov-rca

x-app: &app
  build: .
  init: true
  restart: unless-stopped
  volumes:
    - ./config/compose.yaml:/etc/markov-rca/config.yaml:ro
    - store:/data

x-settings: &settings
  MARKOV_RCA_CONFIG: /etc/markov-rca/config.yaml
  MARKOV_RCA_EVENTS__URI: mongodb://markov_rca:${MONGO_READER_PASSWORD:?set it in .env}@mongodb:27017
  MARKOV_RCA_ANOMALIES__TOKEN: ${INFLUX_TOKEN:?set it in .env}

# For the `url_env` and `secret_env` of your destinations.
x-notifying: &notifying
  env_file:
    - {path: notify.env, required: false}

x-health: &health
  interval: 15s
  timeout: 10s
  retries: 5
  start_period: 2m

services:
  mongodb:
    image: mongo:8.0.17
    restart: unless-stopped
    environment:
      # Turns off the allocator's per-CPU caches, which crash on Linux 6.19 to 7.0.13 (SERVER-121912).
      GLIBC_TUNABLES: glibc.pthread.rseq=1
      MONGO_INITDB_ROOT_USERNAME: root
      MONGO_INITDB_ROOT_PASSWORD: ${MONGO_ROOT_PASSWORD:?set it in .env}
      MONGO_READER_PASSWORD: ${MONGO_READER_PASSWORD:?set it in .env}
    configs:
      - {source: mongodb-reader, target: /docker-entrypoint-initdb.d/reader.js}
    ports: ["127.0.0.1:27017:27017"]
    volumes: ["mongodb:/data/db"]
    healthcheck:
      <<: *health
      # By its name on the network, since the set-up on a first start answers on loopback alone.
      test: [CMD, mongosh, --quiet, --host, mongodb, --eval, "db.adminCommand('ping')"]

  influxdb:
    image: influxdb:2.7.12
    restart: unless-stopped
    environment:
      DOCKER_INFLUXDB_INIT_MODE: setup
      DOCKER_INFLUXDB_INIT_USERNAME: admin
      DOCKER_INFLUXDB_INIT_PASSWORD: ${INFLUX_PASSWORD:?set it in .env}
      DOCKER_INFLUXDB_INIT_ADMIN_TOKEN: ${INFLUX_TOKEN:?set it in .env}
      DOCKER_INFLUXDB_INIT_ORG: markov-rca
      DOCKER_INFLUXDB_INIT_BUCKET: monitoring
      INFLUXD_REPORTING_DISABLED: "true"
    ports: ["127.0.0.1:8086:8086"]
    volumes: ["influxdb:/var/lib/influxdb2", "influxdb-config:/etc/influxdb2"]
    healthcheck:
      <<: *health
      test: [CMD, influx, ping, --host, "http://127.0.0.1:8086"]

  # From our own image, so that the server and the flows always have the same Prefect.
  prefect:
    <<: *app
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_HOME: /data/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?set it in .env}
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /tmp/prefect-ui
      PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED: "true"
      PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD: "604800"
      PREFECT_SERVER_EVENTS_RETENTION_PERIOD: P1D
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/data"]
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:4200/api/health"]

  pipeline:
    <<: [*app, *notifying]
    command: [markov-rca, serve]
    environment:
      <<: *settings
      MARKOV_RCA_PIPELINE__DASK_SCHEDULER: ${DASK_SCHEDULER:-}
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?set it in .env}
      PREFECT_RUNNER_SERVER_ENABLE: "true"
      PREFECT_RUNNER_SERVER_HOST: 127.0.0.1
      PREFECT_RUNNER_SERVER_PORT: "8080"
    depends_on:
      mongodb: {condition: service_healthy}
      influxdb: {condition: service_healthy}
      prefect: {condition: service_healthy}
    stop_grace_period: 45s
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:8080/health"]

  listen:
    <<: [*app, *notifying]
    command: [markov-rca, listen, --host, 0.0.0.0, --port, "8787"]
    environment:
      <<: *settings
      MARKOV_RCA_LISTEN__TOKEN: ${LISTEN_TOKEN:?set it in .env}
    ports: ["127.0.0.1:8787:8787"]
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:8787/health"]

  dashboard:
    <<: [*app, *notifying]
    command: [markov-rca, dashboard, --host, 0.0.0.0, --port, "8501"]
    environment: *settings
    ports: ["127.0.0.1:8501:8501"]
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:8501/_stcore/health"]

  demo-files:
    <<: *app
    profiles: [demo]
    restart: "no"
    command: [markov-rca, demo, --folder, /data/demo]

  demo:
    <<: [*app, *notifying]
    profiles: [demo]
    restart: "no"
    command: [markov-rca, load, /data/demo/events, --anomalies, /data/demo/anomalies.csv]
    environment:
      <<: *settings
      MARKOV_RCA_EVENTS__URI: mongodb://root:${MONGO_ROOT_PASSWORD:?set it in .env}@mongodb:27017
    depends_on:
      demo-files: {condition: service_completed_successfully}
      mongodb: {condition: service_healthy}
      influxdb: {condition: service_healthy}

  # Dask runs any code that it is sent, so none of its ports is published.
  dask-scheduler:
    <<: *app
    profiles: [dask]
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8790"]
    volumes: []
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:8790/health"]

  dask-worker:
    <<: *app
    profiles: [dask]
    command: [dask, worker, "tcp://dask-scheduler:8786", --nthreads, "1", --no-dashboard, --dashboard-address, "127.0.0.1:8791"]
    volumes: []
    deploy: {replicas: 2}
    depends_on:
      dask-scheduler: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, "http://127.0.0.1:8791/health"]

configs:
  mongodb-reader:
    content: |
      db.getSiblingDB("admin").createUser({
        user: "markov_rca", pwd: process.env.MONGO_READER_PASSWORD, roles: ["readAnyDatabase"],
      });

volumes:
  mongodb:
  influxdb:
  influxdb-config:
  prefect:
  store:
