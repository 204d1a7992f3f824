locals {
  cluster = { kubeconfig_path = "~/.kube/config", context = "prod" } # or a control plane's or node pool's ref
}

resource "slipway_crds" "app" {
  cluster = local.cluster
  source  = "./crds"
}

resource "slipway_crds" "cert_manager" {
  cluster    = local.cluster
  repository = "https://charts.jetstack.io"
  source     = "cert-manager"
  version    = "v1.18.2"
  values     = [yamlencode({ crds = { enabled = true } })]
}
