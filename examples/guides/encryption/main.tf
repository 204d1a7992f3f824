variable "encryption_key" {
  description = "Made once, with: head -c 32 /dev/urandom | base64"
  type        = string
  ephemeral   = true
}

resource "slipway_control_plane" "main" {
  name               = "prod"
  kubernetes_version = "1.34.3"
  etcd               = slipway_etcd_cluster.main.ref
  nodes              = local.servers

  secrets_encryption {
    key_wo         = var.encryption_key
    key_wo_version = 1
  }
}
