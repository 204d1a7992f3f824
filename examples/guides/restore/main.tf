resource "slipway_etcd_cluster" "main" {
  name    = "prod"
  version = "3.6.17"
  members = local.servers

  restore {
    id       = "undo-deleted-namespace"
    host     = "h1"
    snapshot = "/var/backups/etcd/etcd-20260301T060000Z.db"
  }
}
