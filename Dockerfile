FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
# .ci/run runs the next line as it stands, so keep it on one line.
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X github.com/approvebot/approvebot/internal/cli/admin.version=$VERSION" -o out/approvebot ./cmd/approvebot
RUN mkdir -p /image/data

# This base has root certificates and time zones, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/out/approvebot /usr/local/bin/approvebot
COPY --from=build --chown=65532:65532 /image/data /data
USER 65532:65532
WORKDIR /data
VOLUME /data
ENV APPROVEBOT_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["approvebot"]
CMD ["serve"]
