locals {
  servers = { h1 = { address = "10.77.0.11" } }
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
  cni                = "none"
  kube_proxy_mode    = "none"
}

resource "slipway_node_pool" "workers" {
  name    = "workers"
  cluster = slipway_control_plane.main.ref
  nodes   = { h2 = { address = "10.77.0.12" } }
}
