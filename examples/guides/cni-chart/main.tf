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
}

resource "slipway_node_pool" "workers" {
  name    = "workers"
  cluster = slipway_control_plane.main.ref
  nodes   = { h4 = { address = "10.77.0.14" } }
}

resource "slipway_helm_release" "cni" {
  cluster   = slipway_node_pool.workers.ref
  name      = "cni"
  namespace = "kube-system"
  chart     = "./cni"
}

resource "slipway_crds" "app" {
  cluster = slipway_helm_release.cni.ref
  source  = "./crds"
}

resource "slipway_helm_release" "app" {
  cluster   = slipway_crds.app.ref
  name      = "app"
  namespace = "app"
  chart     = "./chart"
}
