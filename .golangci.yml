version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - misspell
    - nilerr
    - rowserrcheck
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        the-decision-is-pure:
          files: ["**/merge/internal/decide/**", "!$test"]
          list-mode: strict
          allow:
            - cmp$
            - fmt$
            - slices$
            - strconv$
            - strings$
            - time$
            - github.com/approvebot/approvebot/checks$
            - github.com/approvebot/approvebot/desk$
            - github.com/approvebot/approvebot/internal/change/bump$
            - github.com/approvebot/approvebot/internal/change/deps$
            - github.com/approvebot/approvebot/internal/config$
            - github.com/approvebot/approvebot/internal/github/ghdata$
            - github.com/approvebot/approvebot/internal/policy$
            - github.com/approvebot/approvebot/internal/reason$
            - github.com/approvebot/approvebot/internal/release$
            - github.com/approvebot/approvebot/internal/state/stored$
            - github.com/approvebot/approvebot/internal/text
        github-has-no-store:
          files: ["**/internal/github/**", "!$test"]
          deny:
            - {pkg: github.com/approvebot/approvebot/store, desc: calls to GitHub keep nothing}
            - {pkg: github.com/approvebot/approvebot/internal/state$, desc: calls to GitHub keep nothing}
        one-door-to-github:
          files: ["$all", "!**/internal/github/**", "!**/fixtures/**", "!$test"]
          deny:
            - {pkg: github.com/google/go-github, desc: every call to GitHub lives in internal/github}
    forbidigo:
      forbid:
        - {pattern: '^(time\.(Now|Since|Until)|context\.WithDeadline)$', msg: "replicas share the time of package clock"}
        - {pattern: '^(time\.(Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)|clock\.(Now|Since|Until))$', msg: the time comes from the Snapshot}
  exclusions:
    rules:
      - linters: [forbidigo]
        text: from the Snapshot
        path-except: ^(merge/internal/decide|checks|desk|internal/state/stored|internal/github/ghdata)/
      - linters: [forbidigo]
        path: _test\.go$
      # These store no time.
      - linters: [forbidigo]
        path: ^(fixtures/|webhook/body\.go|internal/(cli|testkit|state/clock|server/metrics)/|internal/github/[^/]*$)
      - linters: [forbidigo]
        source: Set(Read|Write)Deadline
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
