# One container, with the store on a volume:
#
#   echo "CLASSIFYD_API_KEY=$(openssl rand -hex 32)" >> .env
#   docker compose up --build --detach
#
# docker-compose.cluster.yml has the layout for several machines.
name: classifyd

services:
  classifyd:
    build: .
    environment:
      CLASSIFYD_API_KEY: ${CLASSIFYD_API_KEY:?set it to a secret, such as the output of openssl rand -hex 32}
      CLASSIFYD_PREDICT_KEY: ${CLASSIFYD_PREDICT_KEY:-}
      # For text columns, such as Xenova/all-MiniLM-L6-v2. The first start downloads it.
      CLASSIFYD_TEXT_ENCODER: ${CLASSIFYD_TEXT_ENCODER:-}
    ports:
      - ${PUBLISH_AT:-127.0.0.1:8000}:8000
    volumes:
      - store:/data
    init: true
    restart: unless-stopped
    # Time to finish requests and checkpoint jobs.
    stop_grace_period: 35s

volumes:
  store:
