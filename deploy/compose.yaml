# Prefect on PostgreSQL behind a password, the dashboard, and a worker for each pool.
# docs/deploying.md lists what .env must hold.
name: cyclane

x-image: &image
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true

x-client: &client
  <<: *image
  volumes: [data:/data]
  # Any CYCLANE_ or AWS_ setting goes in here.
  env_file: [{path: cyclane.env, required: false}]
  environment: &client-environment
    CYCLANE_DASHBOARD_URL: http://127.0.0.1:4201
    PREFECT_API_URL: http://server:4200/api
    PREFECT_API_AUTH_STRING: ${PREFECT_LOGIN:?set it to user:password}
    CDSAPI_URL: ${CDSAPI_URL:-https://cds.climate.copernicus.eu/api}
    CDSAPI_KEY: ${CDSAPI_KEY:?set it to your CDS token}

x-worker: &worker
  <<: *client
  restart: unless-stopped
  depends_on:
    setup: {condition: service_completed_successfully}

services:
  database:
    image: postgres:17
    restart: unless-stopped
    volumes: [database:/var/lib/postgresql/data]
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s
      retries: 24

  server:
    <<: *image
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    restart: unless-stopped
    ports: ["127.0.0.1:4200:4200"]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@database:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_LOGIN:?set it to user:password}
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_UI_API_URL: /api
    depends_on:
      database: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 60

  setup:
    <<: *client
    command: [sh, -c, "cyclane init && sh /deploy/register.sh"]
    depends_on:
      server: {condition: service_healthy}

  dashboard:
    <<: *worker
    command: [cyclane, dashboard, --host, 0.0.0.0, --port, "4201"]
    ports: ["127.0.0.1:4201:4201"]
    environment:
      <<: *client-environment
      PREFECT_UI_URL: http://127.0.0.1:4200

  cpu-worker:
    <<: *worker
    command: [cyclane, worker, cpu]

  gpu-worker:
    <<: *worker
    command: [cyclane, worker, gpu]
    # Without a GPU, delete this key: the models then run on the CPU.
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

volumes:
  data:
  database:
