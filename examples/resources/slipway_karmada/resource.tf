resource "slipway_karmada" "hub" {
  cluster            = { kubeconfig_path = "~/.kube/config", context = "hub" } # or a node pool's ref
  version            = "1.18.2"
  address            = "10.77.0.14"
  fallback_addresses = ["10.77.0.15", "10.77.0.16"]

  storage {
    local_nodes = ["h4", "h5", "h6"]
  }

  backup {}

  components = {
    kube-apiserver    = { requests = { cpu = "500m", memory = "1Gi" } }
    karmada-scheduler = { feature_gates = { PriorityBasedScheduling = true } }
  }
}
