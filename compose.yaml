# docker compose up                         the copilot, at http://localhost:8000
# docker compose up --scale llm-worker=4    with four workers
# docker compose --profile auth up          with a development Keycloak; .env.example has its settings
name: tabmate

x-environment: &environment
  # These replace what .env says, since its addresses and paths are the host's.
  PATH: /opt/compose:/opt/tabmate/bin:/usr/local/bin:/usr/bin:/bin
  REDIS_URL: "" # deploy/compose/tabmate sets it, with the password
  REDIS_REWRITE: "true"
  DATA_DIR: /home/tabmate/data
  AGENT_DIR: ${AGENT_DIR:+/agent}
  METRICS_PORT: "9100"
  # Compose passes on from the shell only the variables that are named.
  <<: {
    OPENAI_API_KEY, OPENAI_API_BASE, OPENAI_BASE_URL, OPENAI_API_VERSION, AZURE_DEPLOYMENT_NAME, OPENROUTER_API_KEY,
    MODEL_NAME, MODEL, FALLBACK_MODELS, LOCAL_MODEL, MODEL_TIMEOUT, AGENT_NAME, SYSTEM_PROMPT, CONTACT_EMAIL,
    TEMPERATURE, MAX_TOKENS, MAX_HISTORY, HISTORY_TOKENS, AGENT_MAX_ITERATIONS, PLANNING, MEMORY_ENABLED, EMBEDDINGS,
    EMBEDDINGS_MODEL, MEMORY_DATABASE_URL, SUPABASE_URL, SUPABASE_SERVICE_KEY, TRANSCRIBER, WHISPER_MODEL,
    OPENAI_WHISPER_API_BASE, OPENAI_WHISPER_API_KEY, OPENAI_WHISPER_API_VERSION, AZURE_WHISPER_DEPLOYMENT_NAME,
    OPENID_URL, MANIFEST_OPENID_URL, OPENID_CLIENT_ID, OPENID_SCOPE, OPENID_AUDIENCE, API_KEYS, API_KEY_SCOPES,
    MAINTAINERS, ALLOW_ANONYMOUS, ALLOWED_HOSTS, CORS_ORIGINS, RATE_LIMIT, DAILY_TOKEN_BUDGET, MAX_RUNNING_JOBS,
    OPENAI_CUSTOM_HEADERS, WORKER_CAPACITY, LOG_LEVEL, HF_ENDPOINT, HF_TOKEN
  }

x-image: &image
  build:
    context: .
    args:
      EXTRAS: ${IMAGE_EXTRAS---extra local}
  pull_policy: build # or `up` would run the old image after `git pull`
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *image
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  env_file:
    - path: .env
      required: false
  environment: *environment
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes:
    - models:/home/tabmate/.cache
    - password:/run/tabmate:ro
    - type: bind
      source: ${LOCAL_MODEL:-./deploy} # used only if it is a file
      target: /run/local-model.gguf
      read_only: true
      bind: {create_host_path: true}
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
    # The gateway is told where it is published. Beyond loopback, it starts only with sign-in or ALLOW_ANONYMOUS.
    ports:
      - &published "${PUBLISH:-127.0.0.1:8000}:8000"
    command: [tabmate, serve, gateway, --host, 0.0.0.0, --port, "8000", --published-as, *published]
    stop_grace_period: 620s # the longest answer. An idle gateway exits at once
    depends_on: # so that these are stopped only after it, and its open answers can end
      redis: {condition: service_healthy}
      llm-worker: {condition: service_started}
      transcriber: {condition: service_started}
      interactions: {condition: service_started}
      model: {condition: service_started}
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

  password: # makes Redis's password at the first start, and exits
    <<: *image
    network_mode: none
    command:
      - sh
      - -c
      - test -s /run/tabmate/redis-password || python -c 'import secrets; print(secrets.token_hex())' > /run/tabmate/redis-password
    volumes: ["password:/run/tabmate"]

  redis:
    image: redis:8-alpine
    user: redis
    init: true
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass $$(cat /run/tabmate/redis-password)
        dir /data
        appendonly yes
        save ""
        maxmemory 1gb
        END
    volumes: ["redis:/data", "password:/run/tabmate:ro"]
    depends_on:
      password: {condition: service_completed_successfully}
    healthcheck:
      test: REDISCLI_AUTH=$$(cat /run/tabmate/redis-password) redis-cli ping | grep -q PONG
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

networks:
  default:
    driver_opts: # a port that names no address, as in a second compose file, is published on loopback alone
      com.docker.network.bridge.host_binding_ipv4: 127.0.0.1

volumes:
  redis:
  password:
  models:
