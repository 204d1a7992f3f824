resource "slipway_etcd_cluster" "main" {
  name    = "prod"
  version = "3.6.17"
  members = local.servers

  backup {
    interval      = "6h"
    keep          = 12
    encrypt_to    = ["age1tmu3ea479dpwv3epyzqw8a3jvr0e9yjkfm4hfuqp00ssauenj38s0df287"]
    after_command = "scp -B \"$SNAPSHOT\" \"backup@vault.example.com:etcd/$(hostname)/\""
  }
}
