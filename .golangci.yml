version: "2"

run:
  tests: true
  build-tags:
    - e2e
  # Let a second run wait for the first instead of failing.
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - exhaustive
    - misspell
    - nilerr
    - unconvert
    - unparam
  settings:
    exhaustive:
      default-signifies-exhaustive: true
  exclusions:
    presets:
      # Unchecked errors from Close, Flush and printing.
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/unmoor-io/unmoor

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
