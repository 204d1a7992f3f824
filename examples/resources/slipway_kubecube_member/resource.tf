resource "slipway_kubecube_member" "edge" {
  pivot   = slipway_kubecube.pivot.ref
  cluster = { kubeconfig_path = "~/.kube/config", context = "edge" } # or a node pool's ref
  name    = "edge"
  zone    = "cn"
}
