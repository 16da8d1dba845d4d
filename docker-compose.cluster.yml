# PostgreSQL, a web node and any number of workers:
#
#   echo "CLASSIFYD_API_KEY=$(openssl rand -hex 32)" >> .env
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 32)" >> .env
#   docker compose -f docker-compose.cluster.yml up --build --detach --scale worker=4
name: classifyd-cluster

x-database: &database
  CLASSIFYD_DATABASE_URL: postgresql://classifyd@postgres:5432/classifyd
  # Apart from the address, so that it may hold any character.
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it to a secret, such as the output of openssl rand -hex 32}

x-node: &node
  build: .
  volumes:
    - files:/data
  depends_on:
    postgres:
      condition: service_healthy
  init: true
  restart: unless-stopped
  # Time to finish requests and checkpoint jobs.
  stop_grace_period: 35s

services:
  postgres:
    image: postgres:15
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: classifyd
      POSTGRES_DB: classifyd
      POSTGRES_PASSWORD: *password
    volumes:
      - records:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that first sets up the volume listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=classifyd]
      interval: 2s
      retries: 30
    restart: unless-stopped

  web:
    <<: *node
    command: [serve, --train-workers, "0"]
    environment:
      <<: *database
      CLASSIFYD_API_KEY: ${CLASSIFYD_API_KEY:?set it to a secret, such as the output of openssl rand -hex 32}
      CLASSIFYD_PREDICT_KEY: ${CLASSIFYD_PREDICT_KEY:-}
    ports:
      - ${PUBLISH_AT:-127.0.0.1:8000}:8000

  worker:
    <<: *node
    command: [worker, --train-workers, "1"]
    environment:
      <<: *database
      CLASSIFYD_TEXT_ENCODER: ${CLASSIFYD_TEXT_ENCODER:-}
    deploy:
      replicas: 2
    # A worker answers no requests. The web node's /readyz counts those that are alive.
    healthcheck:
      disable: true

volumes:
  records:
  files:
