resource "slipway_karmada_member" "edge" {
  karmada = slipway_karmada.hub.ref
  cluster = { kubeconfig_path = "~/.kube/config", context = "edge" } # or a node pool's ref
  name    = "edge"
  mode    = "tunnel"

  labels = { tier = "edge" }
  region = "eu-west"
}
