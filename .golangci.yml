version: "2"

run:
  build-tags: [acceptance, bench, full, record, sudo]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # Imports point down the list of packages on the architecture page.
    depguard:
      rules:
        terraform:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/provider/**", "!**/internal/acceptance/**"]
          deny: [{pkg: github.com/hashicorp/terraform-plugin, desc: only internal/provider speaks to Terraform}]
        lab:
          list-mode: lax
          files: ["!**/internal/lab/**"]
          deny: [{pkg: github.com/slipway/terraform-provider-slipway/internal/lab, desc: the lab is never linked into the provider}]
        below-provider:
          list-mode: lax
          files: ["**/internal/{karmada,kubecube,kuboard,backing,objects,release,chart,crds,access,cluster,etcd,host,kube,artifact,remote,compat,converge,pki,settings}/*.go"]
          deny:
            - pkg: github.com/slipway/terraform-provider-slipway/internal/provider$
        below-karmada:
          list-mode: lax
          files: ["**/internal/{backing,objects,release,chart,crds,access,cluster,etcd,host,kube,artifact,remote,compat,converge,pki,settings}/*.go"]
          deny:
            - pkg: github.com/slipway/terraform-provider-slipway/internal/karmada$
            - pkg: github.com/slipway/terraform-provider-slipway/internal/kubecube$
            - pkg: github.com/slipway/terraform-provider-slipway/internal/kuboard$
        below-backing:
          list-mode: lax
          files: ["**/internal/{chart,crds,access,cluster,etcd,host,kube,artifact,remote,compat,converge,pki,settings}/*.go"]
          deny:
            - pkg: github.com/slipway/terraform-provider-slipway/internal/backing$
            - pkg: github.com/slipway/terraform-provider-slipway/internal/objects$
            - pkg: github.com/slipway/terraform-provider-slipway/internal/release$
        below-chart:
          list-mode: lax
          files: ["**/internal/{access,cluster,etcd,host,kube,artifact,remote,compat,converge,pki,settings}/*.go"]
          deny:
            - pkg: github.com/slipway/terraform-provider-slipway/internal/chart$
            - pkg: github.com/slipway/terraform-provider-slipway/internal/crds$
        below-access:
          list-mode: lax
          files: ["**/internal/{cluster,etcd,host,kube,artifact,remote,compat,converge,pki,settings}/*.go"]
          deny:
            - pkg: github.com/slipway/terraform-provider-slipway/internal/access$
        below-cluster:
          list-mode: lax
          files: ["**/internal/{host,kube,artifact,remote,compat,converge,pki,settings}/*.go"]
          deny:
            - pkg: github.com/slipway/terraform-provider-slipway/internal/cluster$
            - pkg: github.com/slipway/terraform-provider-slipway/internal/etcd$
        below-host:
          list-mode: lax
          files: ["**/internal/{artifact,remote,compat,converge,pki,settings}/*.go"]
          deny:
            - pkg: github.com/slipway/terraform-provider-slipway/internal/host$
            - pkg: github.com/slipway/terraform-provider-slipway/internal/kube$
        below-artifact:
          list-mode: lax
          files: ["**/internal/{compat,converge,pki,settings}/*.go"]
          deny:
            - pkg: github.com/slipway/terraform-provider-slipway/internal/artifact$
            - pkg: github.com/slipway/terraform-provider-slipway/internal/remote$
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test's own deadline ends what it starts.
      - path: _test\.go
        linters: [noctx]

formatters:
  enable: [gofmt, gci, golines]
  settings:
    gci:
      sections: [standard, default, localmodule]
    golines:
      max-len: 120
      tab-len: 4
      reformat-tags: false

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
