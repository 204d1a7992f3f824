locals {
  servers = { h1 = { address = "10.77.0.11", internal_address_v6 = "fd00:77::11" } }
}

resource "slipway_etcd_cluster" "main" {
  name    = "prod"
  version = "3.6.17"
  members = local.servers
}

resource "slipway_control_plane" "main" {
  name               = "prod"
  kubernetes_version = "1.34.3"
  etcd               = slipway_etcd_cluster.main.ref
  nodes              = local.servers
  pod_cidr_v6        = "fd00:10:244::/56"
  service_cidr_v6    = "fd00:10:96::/112"
}

resource "slipway_node_pool" "workers" {
  name    = "workers"
  cluster = slipway_control_plane.main.ref
  nodes = {
    h2 = { address = "10.77.0.12", internal_address_v6 = "fd00:77::12" }
    h3 = { address = "10.77.0.13", internal_address_v6 = "fd00:77::13" }
  }
}
