# fewframes beside an existing Label Studio. Copy .env.example to .env and fill it in, then: docker compose up -d
name: fewframes

x-fewframes: &fewframes
  build:
    context: ..
    dockerfile: docker/Dockerfile
  # Any other FEWFRAMES_* setting in .env reaches the server and the workers alike.
  env_file: .env
  environment:
    LABEL_STUDIO_URL: ${LABEL_STUDIO_URL:-http://label-studio:8080}
    LABEL_STUDIO_HOST: ${LABEL_STUDIO_HOST:-http://localhost:8080}
    LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY:?set it in .env}
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    FEWFRAMES_SECRET: ${FEWFRAMES_SECRET:?set it in .env}
    FEWFRAMES_BACKEND_URL: ${FEWFRAMES_BACKEND_URL:-http://fewframes.internal:9090}
    FEWFRAMES_PUBLIC_URL: ${FEWFRAMES_PUBLIC_URL:-http://localhost:9090}
    FEWFRAMES_DATA_DIR: /data
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes: ["data:/data"]
  depends_on:
    redis: {condition: service_healthy}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  server:
    <<: *fewframes
    command: [fewframes, serve, --host, 0.0.0.0, --port, "9090"]
    ports: ["${PUBLISH_ON:-127.0.0.1}:9090:9090"]
    networks:
      default:
        # Label Studio sends no webhooks to a name without a dot.
        aliases: [fewframes.internal]
        ipv4_address: 10.209.90.2
      queue:
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:9090/health')
      interval: 10s
      timeout: 5s
      start_period: 30s

  worker:
    <<: *fewframes
    command: [fewframes, worker]
    networks: [default, queue]
    healthcheck:
      test: [CMD, fewframes, worker, --check]
      interval: 30s
      timeout: 20s
      # The first start downloads the weights.
      start_period: 10m

  redis:
    image: redis:7-alpine
    # Nothing is kept: the store knows which projects need a round.
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    networks: [queue]
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s
    restart: unless-stopped

networks:
  default:
    name: fewframes
    # The server has a fixed address, outside ip_range, so that Label Studio's SSRF guard can exempt it alone.
    ipam:
      config: [{subnet: 10.209.90.0/24, gateway: 10.209.90.1, ip_range: 10.209.90.128/25}]
  # Whoever can write to the queue can run code in a worker, so Label Studio is not on its network.
  queue:
    internal: true

volumes:
  data:
