# One host: a TLS proxy, the site's parts, PostgreSQL and Redis. See docs/operations.md.
name: counterfoil

x-site: &site
  build: .
  init: true
  restart: unless-stopped
  environment:
    COUNTERFOIL_SITE_URL: https://${SITE_HOST:-localhost}
    DATABASE_URL: postgres://counterfoil:${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}@postgres/counterfoil
    REDIS_URL: redis://redis/0
  env_file: .env
  volumes:
    - home:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started

services:
  proxy:
    image: caddy:2
    restart: unless-stopped
    command: ["caddy", "reverse-proxy", "--from", "${SITE_HOST:-localhost}", "--to", "web:8000"]
    ports:
      - "${LISTEN_ON:-127.0.0.1}:80:80"
      - "${LISTEN_ON:-127.0.0.1}:443:443"
    volumes:
      - certificates:/data

  web:
    <<: *site
    command: ["serve", "--only", "web", "--host", "0.0.0.0"]

  worker:
    <<: *site
    command: ["serve", "--only", "worker", "--only", "scheduler"]
    healthcheck:
      disable: true

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: counterfoil
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "counterfoil"]
      interval: 2s
      retries: 30
    volumes:
      - database:/var/lib/postgresql/data

  redis:
    image: redis:7
    restart: unless-stopped
    command: ["redis-server", "--save", ""]

volumes:
  home:
  database:
  certificates:
