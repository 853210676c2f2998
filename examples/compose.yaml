# Two nodes on one PostgreSQL, behind one address. See docs/guides/postgres.md.
#
#   export NODGATE_TELEGRAM_TOKEN=…  POSTGRES_PASSWORD=…   # and put your Telegram ID in compose.toml
#   docker compose -f examples/compose.yaml up --build --detach
#   docker compose -f examples/compose.yaml exec a nodgate agent add builder
name: nodgate

x-node: &node
  build: ..
  restart: unless-stopped
  environment:
    NODGATE_CONFIG: /etc/nodgate/config.toml
    NODGATE_TELEGRAM_TOKEN: ${NODGATE_TELEGRAM_TOKEN:?set it to the token from BotFather}
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose one}
  configs:
    - { source: nodgate, target: /etc/nodgate/config.toml }
  depends_on:
    postgres: { condition: service_healthy }

services:
  a:
    <<: *node
    volumes: ["a:/data"]
  b:
    <<: *node
    volumes: ["b:/data"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: nodgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=nodgate"]
      interval: 2s
      retries: 30

  balancer:
    image: caddy:2
    restart: unless-stopped
    ports: ["127.0.0.1:8787:8787"]
    configs:
      - { source: balancer, target: /etc/caddy/Caddyfile }

configs:
  nodgate:
    file: compose.toml
  balancer:
    content: |
      :8787 {
        reverse_proxy a:8787 b:8787 {
          health_uri /healthz
          health_interval 1s
          health_timeout 2s
          lb_try_duration 5s
        }
      }

volumes:
  a:
  b:
  postgres:
