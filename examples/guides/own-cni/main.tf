locals {
  servers = { h2 = { address = "10.77.0.12" } }
  # kube-router's service proxy needs these of every node.
  modules = ["ip_vs", "ip_vs_rr", "dummy"]
}

resource "slipway_etcd_cluster" "main" {
  name    = "prod"
  version = "3.6.17"
  members = { h1 = { address = "10.77.0.11" } }
}

resource "slipway_control_plane" "main" {
  name               = "prod"
  kubernetes_version = "1.34.3"
  etcd               = slipway_etcd_cluster.main.ref
  nodes              = local.servers
  cni                = "none"
  kube_proxy_mode    = "none"
  host { modules = local.modules }
}

resource "slipway_node_pool" "workers" {
  name    = "workers"
  cluster = slipway_control_plane.main.ref
  nodes   = { h3 = { address = "10.77.0.13" } }
  host { modules = local.modules }
}

resource "slipway_helm_release" "cni" {
  cluster   = slipway_node_pool.workers.ref
  name      = "kube-router"
  namespace = "kube-system"
  chart     = "./kube-router"
  values    = [yamlencode({ serviceProxy = true })]
}
