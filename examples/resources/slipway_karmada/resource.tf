resource "slipway_karmada" "hub" {
  cluster = { kubeconfig_path = "~/.kube/config", context = "hub" } # or a node pool's ref
  version = "1.18.2"
  address = "10.77.0.14"

  storage {
    local_nodes = ["h4"]
  }
}
