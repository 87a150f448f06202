# PostgreSQL, the radiator, and one run that reports to it. Copy .env.example to .env first.
name: assay

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: radiator
      POSTGRES_PASSWORD: &database-password ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["radiator-db:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, radiator]
      interval: 2s
      retries: 60

  radiator:
    build: .
    cap_drop: [ALL]
    command: [radiator, serve, --listen, "0.0.0.0:8000"]
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
    ports: ["127.0.0.1:${RADIATOR_PORT:-8000}:8000"]
    environment:
      RADIATOR_DATABASE_URL: postgres://radiator@postgres/radiator
      PGPASSWORD: *database-password
      RADIATOR_USERNAME: ${RADIATOR_USERNAME:-translator}
      RADIATOR_PASSWORD: ${RADIATOR_PASSWORD:?set it in .env}
      RADIATOR_SESSION_SECRET: ${RADIATOR_SESSION_SECRET:?set it in .env}
      RADIATOR_TOKEN: &token ${RADIATOR_TOKEN:?set it in .env}

  harness:
    build: .
    cap_drop: [ALL]
    entrypoint: []
    command: test-harness ${HARNESS_ARGS:-load local_acceptance}
    depends_on: [radiator]
    volumes: ["results:/app/test_results"]
    environment:
      RADIATOR_URL: http://radiator:8000
      RADIATOR_PUBLIC_URL: http://localhost:${RADIATOR_PORT:-8000}
      RADIATOR_TOKEN: *token
      # Passed on if they are set.
      QUERY_PARAMETERS:
      SLACK_WEBHOOK_URL:
      SLACK_TOKEN:
      SLACK_CHANNEL:
      RADIATOR_SLACK_WEBHOOK_URL:
      RADIATOR_SLACK_TOKEN:
      RADIATOR_SLACK_CHANNEL:
      ZE_BASE_URL:
      ZE_REFRESH_TOKEN:
      RADIATOR_SOURCE_TOKEN:

volumes:
  radiator-db:
  results:
