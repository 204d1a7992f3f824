locals {
  servers = { h1 = { address = "10.77.0.11" }, h2 = { address = "10.77.0.12" }, h3 = { address = "10.77.0.13" } }
}

resource "slipway_etcd_cluster" "main" {
  name    = "prod"
  version = "3.6.17"
  members = local.servers
}
