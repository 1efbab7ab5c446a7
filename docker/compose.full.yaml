# Everything, with Label Studio and PostgreSQL: docker compose -f compose.full.yaml up -d
name: fewframes

x-with-postgres: &with-postgres
  environment:
    LABEL_STUDIO_URL: http://label-studio:8080
    FEWFRAMES_BACKEND_URL: http://fewframes.internal:9090
    DATABASE_URL: postgresql://fewframes:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/fewframes
  depends_on:
    postgres: {condition: service_healthy}
    label-studio: {condition: service_healthy}

services:
  server:
    <<: *with-postgres
    extends: {file: compose.yaml, service: server}

  worker:
    <<: *with-postgres
    extends: {file: compose.yaml, service: worker}

  redis:
    extends: {file: compose.yaml, service: redis}

  label-studio:
    image: heartexlabs/label-studio:1.23.2
    command: [label-studio, start, --no-browser, --enable-legacy-api-token, --internal-host, 0.0.0.0, --port, "8080"]
    environment:
      LABEL_STUDIO_HOST: ${LABEL_STUDIO_HOST:-http://localhost:8080}
      LABEL_STUDIO_BASE_DATA_DIR: /label-studio/data
      # The first user, made at the first start with the token that fewframes uses.
      LABEL_STUDIO_USERNAME: ${LABEL_STUDIO_USERNAME:?set it in .env}
      LABEL_STUDIO_PASSWORD: ${LABEL_STUDIO_PASSWORD:?set it in .env}
      LABEL_STUDIO_USER_TOKEN: ${LABEL_STUDIO_API_KEY:?set it in .env}
      DISABLE_SIGNUP_WITHOUT_LINK: "true"
      ML_BLOCK_LOCAL_IP: "true"
      SSRF_PROTECTION_ENABLED: "true"
      USE_DEFAULT_BANNED_SUBNETS: "false"
      # Label Studio's default list, without the server's address.
      USER_ADDITIONAL_BANNED_SUBNETS: "${USER_ADDITIONAL_BANNED_SUBNETS:-\
        0.0.0.0/8,10.0.0.0/9,10.128.0.0/10,10.192.0.0/12,10.208.0.0/16,10.209.0.0/18,10.209.64.0/20,\
        10.209.80.0/21,10.209.88.0/23,10.209.90.0/31,10.209.90.3/32,10.209.90.4/30,10.209.90.8/29,10.209.90.16/28,\
        10.209.90.32/27,10.209.90.64/26,10.209.90.128/25,10.209.91.0/24,10.209.92.0/22,10.209.96.0/19,\
        10.209.128.0/17,10.210.0.0/15,10.212.0.0/14,10.216.0.0/13,10.224.0.0/11,100.64.0.0/10,127.0.0.0/8,\
        169.254.0.0/16,172.16.0.0/12,192.0.0.0/24,192.0.2.0/24,192.88.99.0/24,192.168.0.0/16,198.18.0.0/15,\
        198.51.100.0/24,203.0.113.0/24,224.0.0.0/3,::/128,::1/128,::ffff:0.0.0.0/96,::ffff:0:0:0/96,64:ff9b::/96,\
        64:ff9b:1::/48,100::/64,2001::/32,2001:20::/28,2001:db8::/32,2002::/16,fc00::/7,fe80::/10,ff00::/8}"
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      FEATURE_FLAGS_OFFLINE: "true"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""
      DJANGO_DB: default
      POSTGRE_HOST: postgres
      POSTGRE_PORT: "5432"
      POSTGRE_NAME: label_studio
      POSTGRE_USER: fewframes
      POSTGRE_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    ports: ["${PUBLISH_ON:-127.0.0.1}:8080:8080"]
    volumes: ["label-studio:/label-studio/data"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8080/health')
      interval: 10s
      timeout: 5s
      start_period: 5m
    restart: unless-stopped

  postgres:
    image: postgres:15-alpine
    command: [postgres, -p, "5432"]
    environment:
      POSTGRES_USER: fewframes
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_DB: fewframes
    configs:
      - {source: databases, target: /docker-entrypoint-initdb.d/databases.sql}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the temporary server of the first start does not answer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, fewframes]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

configs:
  databases:
    content: CREATE DATABASE label_studio;

networks:
  default:
    name: fewframes
    # The server has a fixed address, outside ip_range, so that Label Studio's SSRF guard can exempt it alone.
    ipam:
      config: [{subnet: 10.209.90.0/24, gateway: 10.209.90.1, ip_range: 10.209.90.128/25}]
  queue:
    internal: true

volumes:
  data:
  label-studio:
  postgres:
