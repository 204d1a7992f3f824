resource "slipway_etcd_cluster" "main" {
  name    = "prod"
  version = "3.6.17"
  members = local.servers

  backup {
    interval      = "6h"
    keep          = 12
    after_command = "scp -B \"$SNAPSHOT\" \"backup@vault.example.com:etcd/$(hostname)/\""
  }
}
