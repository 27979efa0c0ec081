version: "2"

run:
  timeout: 15m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gochecknoinits
    - gocognit
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    gocognit:
      min-complexity: 30
    misspell:
      locale: UK
      ignore-rules: [artifact, dialing, finalizer, finalizers, unauthorized, authorization, organization, color, center, initialized, initializing]
    thelper:
      test: {name: false}
      tb: {name: false}
    depguard:
      # Imports point down the list in docs/architecture.md. Each layer names those that it may use.
      rules:
        model:
          list-mode: lax
          files: ["**/internal/finding/**", "**/internal/object/**", "**/internal/release/**", "**/internal/evidence/**", "**/internal/tether/**", "!$test"]
          deny:
            - {pkg: github.com/changeover-project/changeover/internal/, desc: imports point one way}
          allow:
            - github.com/changeover-project/changeover/internal/finding
            - github.com/changeover-project/changeover/internal/object
            - github.com/changeover-project/changeover/internal/release
        decisions:
          list-mode: lax
          files: ["**/internal/schema/**", "**/internal/plan/**", "**/internal/health/**", "**/internal/rules/**", "**/internal/itinerary/**", "**/internal/forecast/**", "!$test"]
          deny:
            - {pkg: github.com/changeover-project/changeover/internal/, desc: imports point one way}
            - {pkg: os, desc: no I/O here}
            - {pkg: net/http, desc: no I/O here}
            - {pkg: k8s.io/client-go/rest, desc: no I/O here}
          allow:
            - github.com/changeover-project/changeover/internal/finding
            - github.com/changeover-project/changeover/internal/object
            - github.com/changeover-project/changeover/internal/release
            - github.com/changeover-project/changeover/internal/evidence
            - github.com/changeover-project/changeover/internal/schema
            - github.com/changeover-project/changeover/internal/plan
            - github.com/changeover-project/changeover/internal/health
            - github.com/changeover-project/changeover/internal/rules
            - github.com/changeover-project/changeover/internal/itinerary
        cluster:
          list-mode: lax
          files: ["**/internal/kube/**", "**/internal/collect/**", "!$test"]
          deny:
            - {pkg: github.com/changeover-project/changeover/internal/, desc: imports point one way}
          allow:
            - github.com/changeover-project/changeover/internal/finding
            - github.com/changeover-project/changeover/internal/object
            - github.com/changeover-project/changeover/internal/release
            - github.com/changeover-project/changeover/internal/evidence
            - github.com/changeover-project/changeover/internal/schema
            - github.com/changeover-project/changeover/internal/kube
        engine:
          list-mode: lax
          files: ["**/internal/rollout/**", "!$test"]
          deny:
            - {pkg: github.com/changeover-project/changeover/internal/, desc: imports point one way}
          allow:
            - github.com/changeover-project/changeover/internal/finding
            - github.com/changeover-project/changeover/internal/object
            - github.com/changeover-project/changeover/internal/release
            - github.com/changeover-project/changeover/internal/evidence
            - github.com/changeover-project/changeover/internal/plan
            - github.com/changeover-project/changeover/internal/health
            - github.com/changeover-project/changeover/internal/kube
            - github.com/changeover-project/changeover/internal/collect
        lab:
          list-mode: lax
          files: ["**/internal/lab/**", "!$test", "!**/labtest/**"]
          deny:
            - {pkg: github.com/changeover-project/changeover/internal/, desc: imports point one way}
          allow:
            - github.com/changeover-project/changeover/internal/object
            - github.com/changeover-project/changeover/internal/tether
            - github.com/changeover-project/changeover/internal/lab
        report:
          list-mode: lax
          files: ["**/internal/report/**", "!$test"]
          deny:
            - {pkg: github.com/changeover-project/changeover/internal/, desc: imports point one way}
          allow:
            - github.com/changeover-project/changeover/internal/finding
            - github.com/changeover-project/changeover/internal/release
            - github.com/changeover-project/changeover/internal/evidence
            - github.com/changeover-project/changeover/internal/rules
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/changeover-project/changeover]
