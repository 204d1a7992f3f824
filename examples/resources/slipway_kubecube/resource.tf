resource "slipway_kubecube" "pivot" {
  cluster      = { kubeconfig_path = "~/.kube/config", context = "pivot" } # or a node pool's ref
  address      = "10.77.0.11"
  dependencies = ["local-path-storage", "metrics-server"]
}

output "console" {
  value = { url = slipway_kubecube.pivot.url, password = slipway_kubecube.pivot.password_command }
}
