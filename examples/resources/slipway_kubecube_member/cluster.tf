resource "slipway_kubecube" "pivot" {
  cluster = { kubeconfig_path = "~/.kube/config", context = "pivot" }
  address = "10.77.0.11"
}
