# approvebot on PostgreSQL. Run `approvebot setup` in this folder first, and put
# a POSTGRES_PASSWORD in .env. See docs/setup.md.
services:
  approvebot:
    build: .
    restart: unless-stopped
    env_file: approvebot.env
    environment:
      APPROVEBOT_LISTEN: 0.0.0.0:8080
      APPROVEBOT_DATABASE: postgres://approvebot@postgres/approvebot?sslmode=disable
      # Kept out of the URL, where some characters would need escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?put a POSTGRES_PASSWORD in .env}
    ports:
      # For a proxy on this host that terminates TLS.
      - 127.0.0.1:8080:8080
    read_only: true
    cap_drop: [ALL]
    # Time for a merge in progress to finish.
    stop_grace_period: 45s
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: approvebot
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=approvebot]
      interval: 2s
      retries: 30

volumes:
  postgres:
