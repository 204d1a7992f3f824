resource "slipway_kuboard" "ui" {
  cluster  = { kubeconfig_path = "~/.kube/config", context = "prod" } # or a node pool's ref
  endpoint = "http://10.77.0.14:30080"

  storage {
    local_nodes = ["h4"]
  }
}

output "dashboard" {
  value = { url = slipway_kuboard.ui.url, password = slipway_kuboard.ui.password_command }
}
