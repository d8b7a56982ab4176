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
    - lll
    - misspell
    - nilerr
    - unconvert
    - unparam
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    lll:
      line-length: 140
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
  exclusions:
    # By name, not by header: a finding cached by another checkout carries that checkout's
    # path, where the header may no longer be there to read. For the same reason this
    # project has no nolint comments.
    paths:
      - zz_generated\.

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
