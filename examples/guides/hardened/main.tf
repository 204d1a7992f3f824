resource "slipway_control_plane" "main" {
  name               = "prod"
  kubernetes_version = "1.34.3"
  etcd               = slipway_etcd_cluster.main.ref
  nodes              = local.servers

  files {
    name = "audit.yaml"
    content = yamlencode({
      apiVersion = "audit.k8s.io/v1"
      kind       = "Policy"
      rules      = [{ level = "Metadata", verbs = ["create", "update", "patch", "delete"] }]
    })
  }
  files {
    name   = "issuer.crt"
    source = "issuer.crt"
  }

  extra_args {
    api_server = {
      audit-policy-file = "/etc/kubernetes/files/audit.yaml"

      oidc-issuer-url      = var.issuer
      oidc-client-id       = "kubernetes"
      oidc-ca-file         = "/etc/kubernetes/files/issuer.crt"
      oidc-username-prefix = "oidc:"
    }
  }
}
