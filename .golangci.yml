version: "2"
run:
  build-tags: [services]
  timeout: 20m
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - godox
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules: # imports run one way: cmd -> sync, reconcile -> policies -> api
        sync:
          files: ["${base-path}/sync/**"]
          deny:
            - {pkg: github.com/turndown-gitops/turndown/reconcile, desc: sync and reconcile meet only in the Kubernetes API}
        reconcile:
          files: ["${base-path}/reconcile/**"]
          deny:
            - {pkg: github.com/turndown-gitops/turndown/sync, desc: sync and reconcile meet only in the Kubernetes API}
        policies:
          files: ["${base-path}/policies/**", "${base-path}/api/**"]
          deny:
            - {pkg: github.com/turndown-gitops/turndown/sync, desc: decisions do no I/O}
            - {pkg: github.com/turndown-gitops/turndown/reconcile, desc: decisions do no I/O}
            - {pkg: sigs.k8s.io/controller-runtime/pkg/client, desc: decisions do no I/O}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
