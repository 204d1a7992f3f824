variable "certificates" {
  default = "tunnel"
}

resource "slipway_manifests" "tunnel" {
  cluster   = { kubeconfig_path = "~/.kube/config", context = "karmada-host" }
  name      = "tunnel"
  namespace = "karmada-system"
  paths     = ["tunnel.yaml"]

  secret_content_wo_version = 1
  secret_content_wo = [yamlencode({
    apiVersion = "v1"
    kind       = "Secret"
    metadata   = { name = "tunnel" }
    data = {
      "ca.crt"  = filebase64("${var.certificates}/ca.crt")
      "tls.crt" = filebase64("${var.certificates}/server.crt")
      "tls.key" = filebase64("${var.certificates}/server.key")
    }
  })]
}

resource "slipway_karmada_member" "edge" {
  karmada       = { kubeconfig_path = "~/.kube/karmada.config", context = "karmada-apiserver" }
  cluster       = { kubeconfig_path = "~/.kube/config", context = "edge" }
  name          = "edge"
  mode          = "tunnel"
  agent_version = "1.18.2"

  tunnel {
    server           = "karmada.example.com:31091"
    proxy_url        = "http://tunnel-relay.${slipway_manifests.tunnel.namespace}.svc:8088"
    ca_path          = "${var.certificates}/ca.crt"
    certificate_path = "${var.certificates}/edge.crt"
    key_path         = "${var.certificates}/edge.key"
  }
}
