# docker compose up                         the copilot, at http://localhost:8000
# docker compose up --scale llm-worker=4    with four workers
# docker compose --profile auth up          with a development Keycloak; docs/running.md has its settings
name: tabmate

x-environment: &environment
  # These replace what .env says, since its addresses and paths are the host's.
  REDIS_URL: redis://redis:6379
  DATA_DIR: /home/tabmate/data
  AGENT_DIR: ${AGENT_DIR:+/agent}
  METRICS_PORT: "9100"

x-service: &service
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment: *environment
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes:
    - models:/home/tabmate/.cache
    - type: bind
      source: ${AGENT_DIR:-./deploy} # any folder will do when AGENT_DIR is unset, as nothing reads it then
      target: /agent
      read_only: true
  depends_on:
    redis:
      condition: service_healthy
  healthcheck: &healthcheck
    test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9100/readyz')"]
    interval: 15s
    timeout: 5s
    start_period: 1m

services:
  gateway:
    <<: *service
    command: [tabmate, serve, gateway, --host, 0.0.0.0, --port, "8000"]
    # Published on loopback only, which is what makes ALLOW_ANONYMOUS safe. It has no effect once sign-in is set.
    ports: ["127.0.0.1:8000:8000"]
    environment:
      <<: *environment
      ALLOW_ANONYMOUS: "true"
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]

  llm-worker:
    <<: *service
    command: [tabmate, serve, llm-worker]

  transcriber:
    <<: *service
    command: [tabmate, serve, transcriber]

  interactions:
    <<: *service
    command: [tabmate, serve, interactions]

  model:
    <<: *service
    # With a provider set it only sleeps: exiting would have it restarted for ever, and fail `up --wait`.
    command:
      - sh
      - -c
      - |
        if python -c 'import sys, tabmate.runtime.settings as s; sys.exit(not s.load_settings().provider)'; then
          touch /tmp/not-needed
          exec sleep infinity
        fi
        exec tabmate serve model --host 0.0.0.0 --port 8081
    healthcheck:
      <<: *healthcheck
      test: test -e /tmp/not-needed || python -c "import urllib.request as web; web.urlopen('http://127.0.0.1:8081/health')"
      start_period: 1h # the first start downloads the model

  redis:
    image: redis:8-alpine
    user: redis
    init: true
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Deleted data stays in the append-only file until it is rewritten: a minute after each start, then hourly.
    command:
      - sh
      - -c
      - |
        (sleep 60; while :; do redis-cli bgrewriteaof; sleep 3600; done) &
        exec redis-server --dir /data --appendonly yes --save '' --maxmemory 1gb
    volumes: ["redis:/data"]
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      retries: 30

  keycloak:
    profiles: [auth]
    image: quay.io/keycloak/keycloak:26.4
    command: [start-dev, --import-realm]
    environment:
      KC_BOOTSTRAP_ADMIN_USERNAME: admin
      KC_BOOTSTRAP_ADMIN_PASSWORD: admin
      # Tokens name the address that the browser uses, while the gateway fetches keys from http://keycloak:8080.
      KC_HOSTNAME: http://localhost:8080
      KC_HOSTNAME_BACKCHANNEL_DYNAMIC: "true"
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./deploy/keycloak/realm.json:/opt/keycloak/data/import/realm.json:ro"]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/8080"] # the image has no HTTP client
      interval: 10s
      start_period: 2m

volumes:
  redis:
  models:
