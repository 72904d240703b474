version: 2
project_name: approvebot

builds:
  - main: ./cmd/approvebot
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/approvebot/approvebot/internal/cli/admin.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets:
      - linux_amd64
      - linux_arm64
      - darwin_amd64
      - darwin_arm64
      - windows_amd64
      - windows_arm64

archives:
  - files: [LICENSE, README.md, CONTRIBUTING.md, SECURITY.md, app.yml, compose.yml, docs, deploy]
    format_overrides:
      - {goos: windows, formats: [zip]}

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "0.0.0-{{ .ShortCommit }}"

release:
  draft: true
