# Eight workers, the search API and a sample campus. The sites are in config/quadrank.toml.
#
#     docker compose up -d --build --wait
#     docker compose run --rm coordinator run
#     curl 'http://127.0.0.1:8000/search?q=quantum'

x-container: &container
  image: ${QUADRANK_IMAGE:-quadrank}
  pull_policy: never
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-server: &server
  <<: *container
  restart: unless-stopped
  depends_on:
    secret:
      condition: service_completed_successfully

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 2m

x-worker: &worker
  <<: *server
  command: [worker, --listen, "0.0.0.0:7070"]
  environment:
    QUADRANK_SECRET_FILE: /secret/secret
  healthcheck:
    <<: *health
    test: [CMD, quadrank-health, "127.0.0.1:7070"]

x-client: &client
  environment:
    QUADRANK_CONFIG: /config/quadrank.toml
    QUADRANK_SECRET_FILE: /secret/secret
    QUADRANK_CLUSTER_WORKERS: >-
      worker-1:7070 worker-2:7070 worker-3:7070 worker-4:7070
      worker-5:7070 worker-6:7070 worker-7:7070 worker-8:7070
  # The folder is mounted, not the file, since many editors save by replacing a file.
  volumes:
    - ${QUADRANK_CONFIG_DIR:-./config}:/config:ro,z
    - secret:/secret:ro

services:
  # Builds the image, makes the cluster's secret if there is none, and ends.
  secret:
    <<: *container
    build: .
    command: [secret, /secret/secret]
    network_mode: none
    volumes: ["secret:/secret"]

  worker-1:
    <<: *worker
    volumes: ["worker-1:/data", "secret:/secret:ro"]
  worker-2:
    <<: *worker
    volumes: ["worker-2:/data", "secret:/secret:ro"]
  worker-3:
    <<: *worker
    volumes: ["worker-3:/data", "secret:/secret:ro"]
  worker-4:
    <<: *worker
    volumes: ["worker-4:/data", "secret:/secret:ro"]
  worker-5:
    <<: *worker
    volumes: ["worker-5:/data", "secret:/secret:ro"]
  worker-6:
    <<: *worker
    volumes: ["worker-6:/data", "secret:/secret:ro"]
  worker-7:
    <<: *worker
    volumes: ["worker-7:/data", "secret:/secret:ro"]
  worker-8:
    <<: *worker
    volumes: ["worker-8:/data", "secret:/secret:ro"]

  search:
    <<: [*server, *client]
    command: [serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:${QUADRANK_PORT:-8000}:8000"]
    healthcheck:
      <<: *health
      test: [CMD, quadrank-health, "http://127.0.0.1:8000/healthz"]

  # Runs only when called: docker compose run --rm coordinator COMMAND
  coordinator:
    <<: [*container, *client]
    profiles: [coordinator]
    # The variables that password_env names.
    env_file:
      - path: .env
        required: false

  # docker compose run --rm coordinator user add NAME; docker compose up -d --wait console
  console:
    <<: [*server, *client]
    profiles: [console]
    init: true
    command: [serve, --console, --console-host, 0.0.0.0]
    ports: ["127.0.0.1:${QUADRANK_CONSOLE_PORT:-8001}:8001"]
    env_file:
      - path: .env
        required: false
    healthcheck:
      <<: *health
      test: [CMD, quadrank-health, "http://127.0.0.1:8001/sign-in"]

  # Browsers take a name in .localhost for their own machine, so the links in results work.
  campus:
    <<: *server
    command: [campus, --host, 0.0.0.0, --name, campus.localhost]
    networks:
      default:
        aliases: [campus.localhost]
    ports: ["127.0.0.1:8401-8407:8401-8407"]
    healthcheck:
      <<: *health
      test: [CMD, quadrank-health, "http://127.0.0.1:8407/"]

volumes:
  secret:
  worker-1:
  worker-2:
  worker-3:
  worker-4:
  worker-5:
  worker-6:
  worker-7:
  worker-8:
