resource "slipway_karmada_member" "edge" {
  karmada       = { kubeconfig_path = "~/.kube/karmada.config", context = "karmada-apiserver" }
  cluster       = { kubeconfig_path = "~/.kube/config", context = "edge" }
  name          = "edge"
  mode          = "tunnel"
  agent_version = "1.18.2"

  tunnel {
    server           = "karmada.example.com:8091"
    proxy_url        = "http://127.0.0.1:8088"
    ca_path          = "tunnel/ca.crt"
    certificate_path = "tunnel/edge.crt"
    key_path         = "tunnel/edge.key"
  }
}
