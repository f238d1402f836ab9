# sluicegate on one machine, published on loopback only. See docs/reference/deploying.md.
name: sluicegate

x-sluicegate: &sluicegate
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-settings: &settings
  SLUICEGATE_DATABASE_URL: postgresql://sluicegate:${POSTGRES_PASSWORD:-sluicegate}@postgres/sluicegate
  SLUICEGATE_REDIS_URL: redis://redis:6379/0
  SLUICEGATE_ALLOWED_URLS: ${SLUICEGATE_ALLOWED_URLS:-}
  SLUICEGATE_KEY_VARIABLES: ${SLUICEGATE_KEY_VARIABLES:-}
  SLUICEGATE_JAEGER_URL: http://127.0.0.1:16686
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318

x-healthcheck: &healthcheck
  interval: 5s
  timeout: 5s
  retries: 12

services:
  api:
    <<: *sluicegate
    command: [api, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      SLUICEGATE_API_KEYS: admin:write:${SLUICEGATE_API_KEY:?set it to a long random secret}
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  worker:
    <<: *sluicegate
    command: [worker, --concurrency, "100", --host, 0.0.0.0, --port, "9000"]
    environment:
      <<: *settings
      SLUICEGATE_DRAIN_SECONDS: "60"
      # With no value, these pass through from your shell when it has them.
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
    stop_grace_period: 80s  # the drain, and time to hand episodes back
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9000/readyz')"]

  migrate:
    <<: *sluicegate
    command: [migrate]
    environment: *settings
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: sluicegate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-sluicegate}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      <<: *healthcheck
      # Over TCP: on its first start the image runs a temporary server on the Unix socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, sluicegate]

  redis:
    image: redis:7
    command: [redis-server, --save, ""]  # the queue is rebuilt from PostgreSQL
    restart: unless-stopped
    healthcheck:
      <<: *healthcheck
      test: [CMD, redis-cli, ping]

  jaeger:
    image: jaegertracing/jaeger:2.15.0
    ports: ["127.0.0.1:16686:16686"]
    restart: unless-stopped

volumes:
  postgres:
