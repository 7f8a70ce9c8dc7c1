version: "2"
run:
  build-tags: [services, node, judge]
  timeout: 20m
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - godox
    - lll
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  exclusions:
    rules:
      - {linters: [lll], path: _test\.go} # a table's row reads best on one line
      - {linters: [lll], source: '\+kubebuilder:|//nolint:'} # these cannot be wrapped
  settings:
    lll: {line-length: 140}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports run one way: see docs/architecture.md. Each rule lists all of ours that its files may import. Tests may import any.
      rules:
        cmd:
          files: ["${base-path}/cmd/**", "!$test"]
          list-mode: lax
          deny: &ours [{pkg: github.com/turndown-gitops/turndown/, desc: this layer may not import it}]
          allow:
            - github.com/turndown-gitops/turndown/cmd/
            - github.com/turndown-gitops/turndown/sync/
            - github.com/turndown-gitops/turndown/reconcile/
            - github.com/turndown-gitops/turndown/manifests
            - github.com/turndown-gitops/turndown/policies/
            - github.com/turndown-gitops/turndown/api/
        page:
          files: ["${base-path}/cmd/turndown/web/**", "${base-path}/cmd/turndown/client/**", "!$test"]
          deny: [{pkg: github.com/turndown-gitops/turndown/cmd/turndown/cli/, desc: what the page shares with the command line belongs in client}]
        sync:
          files: ["${base-path}/sync/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/turndown-gitops/turndown/sync/
            - github.com/turndown-gitops/turndown/reconcile/state
            - github.com/turndown-gitops/turndown/reconcile/kube
            - github.com/turndown-gitops/turndown/manifests
            - github.com/turndown-gitops/turndown/policies/
            - github.com/turndown-gitops/turndown/api/
        controllers:
          files: ["${base-path}/reconcile/**", "!${base-path}/reconcile/nodepool/**", "!${base-path}/reconcile/database/**", "!${base-path}/reconcile/kubecost/**", "!${base-path}/reconcile/external/sdk/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/turndown-gitops/turndown/reconcile/state
            - github.com/turndown-gitops/turndown/reconcile/kube
            - github.com/turndown-gitops/turndown/manifests
            - github.com/turndown-gitops/turndown/policies/
            - github.com/turndown-gitops/turndown/api/
        nodepool:
          files: ["${base-path}/reconcile/nodepool/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/turndown-gitops/turndown/reconcile/nodepool
            - github.com/turndown-gitops/turndown/reconcile/external
            - github.com/turndown-gitops/turndown/reconcile/state
            - github.com/turndown-gitops/turndown/reconcile/kube
            - github.com/turndown-gitops/turndown/manifests
            - github.com/turndown-gitops/turndown/policies/
            - github.com/turndown-gitops/turndown/api/
        database:
          files: ["${base-path}/reconcile/database/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/turndown-gitops/turndown/reconcile/database
            - github.com/turndown-gitops/turndown/reconcile/external
            - github.com/turndown-gitops/turndown/reconcile/state
            - github.com/turndown-gitops/turndown/reconcile/kube
            - github.com/turndown-gitops/turndown/manifests
            - github.com/turndown-gitops/turndown/policies/
            - github.com/turndown-gitops/turndown/api/
        cloud-sdks:
          files: ["${base-path}/reconcile/external/sdk/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow: [github.com/turndown-gitops/turndown/reconcile/external]
        kubecost:
          files: ["${base-path}/reconcile/kubecost/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/turndown-gitops/turndown/reconcile/kubecost/
            - github.com/turndown-gitops/turndown/reconcile/state
            - github.com/turndown-gitops/turndown/reconcile/kube
            - github.com/turndown-gitops/turndown/manifests
            - github.com/turndown-gitops/turndown/policies/
            - github.com/turndown-gitops/turndown/api/
        kube-and-waker:
          files: ["${base-path}/reconcile/kube/**", "${base-path}/reconcile/ondemand/waker/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/turndown-gitops/turndown/reconcile/kube
            - github.com/turndown-gitops/turndown/policies/
            - github.com/turndown-gitops/turndown/api/
        manifests:
          files: ["${base-path}/manifests/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/turndown-gitops/turndown/manifests
            - github.com/turndown-gitops/turndown/api/
        policies:
          files: ["${base-path}/policies/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/turndown-gitops/turndown/, desc: this layer may not import it}
            - {pkg: sigs.k8s.io/controller-runtime/pkg/client, desc: decisions do no I/O}
            - {pkg: k8s.io/client-go/rest, desc: decisions do no I/O}
          allow:
            - github.com/turndown-gitops/turndown/policies/
            - github.com/turndown-gitops/turndown/api/
        api:
          files: ["${base-path}/api/**", "!$test"]
          list-mode: lax
          deny: *ours
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
