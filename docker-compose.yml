# The store, the API and a worker. docs/reference/operations.md says how to start it.
name: rowtrail

x-rowtrail: &rowtrail
  build: .
  init: true
  restart: unless-stopped
  # A worker takes at most 20 seconds to hand its runs back.
  stop_grace_period: 30s
  # Whoever owns the project's folder, so that file destinations can be written.
  user: ${ROWTRAIL_USER:-1000:1000}
  # Every variable in .env is there for the configuration to read.
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgres://rowtrail:${POSTGRES_PASSWORD:-rowtrail}@postgres:5432/rowtrail
    ROWTRAIL_TOKEN: ${ROWTRAIL_TOKEN:-}
  volumes:
    - ${ROWTRAIL_PROJECT:-./examples/service}:/project
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_wal_size=4GB]
    shm_size: 256mb
    environment:
      POSTGRES_USER: rowtrail
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-rowtrail}
      POSTGRES_DB: rowtrail
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image opens only once it has set the database up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rowtrail]
      interval: 2s
      retries: 30

  api:
    <<: *rowtrail
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports:
      - 127.0.0.1:${ROWTRAIL_PORT:-4000}:4000
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:4000/health').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *rowtrail
    command: [worker]

  # A source or destination to try. Starting it accepts Microsoft's licence for the Developer edition.
  sqlserver:
    profiles: [sqlserver]
    image: mcr.microsoft.com/mssql/server:2022-latest
    platform: linux/amd64
    environment:
      ACCEPT_EULA: "Y"
      MSSQL_PID: Developer
      MSSQL_SA_PASSWORD: ${MSSQL_SA_PASSWORD:-Rowtrail-dev-1}
    ports:
      - 127.0.0.1:1433:1433
    volumes:
      - sqlserver:/var/opt/mssql

  # A source or destination to try: a replica set of one, at mongodb://127.0.0.1:27017/?directConnection=true.
  mongodb:
    profiles: [mongodb]
    image: mongo:8
    command: [--replSet, main, --bind_ip_all]
    ports:
      - 127.0.0.1:27017:27017
    volumes:
      - mongodb:/data/db
    healthcheck:
      test:
        [
          CMD,
          mongosh,
          --quiet,
          --eval,
          "try { rs.status() } catch { rs.initiate({_id: 'main', members: [{_id: 0, host: 'mongodb:27017'}]}) }",
        ]
      interval: 5s
      retries: 30

  # The same for MySQL.
  mariadb:
    profiles: [mysql]
    image: mariadb:10.11
    environment:
      MARIADB_ROOT_PASSWORD: ${MARIADB_ROOT_PASSWORD:-rowtrail}
      MARIADB_DATABASE: shop
    ports:
      - 127.0.0.1:3306:3306
    volumes:
      - mariadb:/var/lib/mysql

volumes:
  store:
  mariadb:
  mongodb:
  sqlserver:
