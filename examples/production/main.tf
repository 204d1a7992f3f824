terraform {
  required_version = ">= 1.11"
  required_providers {
    slipway = { source = "slipway/slipway" }
  }
}

variable "oidc_issuer" {
  type    = string
  default = "https://login.example.com"
}

locals {
  servers = {
    h1 = { address = "10.77.0.11" }
    h2 = { address = "10.77.0.12" }
    h3 = { address = "10.77.0.13" }
  }
}

resource "slipway_etcd_cluster" "main" {
  name    = "prod"
  version = "3.6.17"
  members = local.servers

  backup {
    interval = "6h"
    keep     = 28
  }
}

resource "slipway_control_plane" "main" {
  name               = "prod"
  kubernetes_version = "1.34.3"
  etcd               = slipway_etcd_cluster.main.ref
  nodes              = local.servers

  # The default: the CIS Benchmark's settings, and an audit log in /var/log/kubernetes.
  hardened = true

  virtual_ip { address = "10.77.0.100" }

  extra_args {
    api_server = {
      oidc-issuer-url      = var.oidc_issuer
      oidc-client-id       = "kubernetes"
      oidc-username-prefix = "oidc:"
      oidc-groups-claim    = "groups"
      oidc-groups-prefix   = "oidc:"
    }
  }
}

resource "slipway_node_pool" "general" {
  name    = "general"
  cluster = slipway_control_plane.main.ref
  nodes = {
    h4 = { address = "10.77.0.14" }
    h5 = { address = "10.77.0.15" }
  }
}

resource "slipway_node_pool" "batch" {
  name    = "batch"
  cluster = slipway_control_plane.main.ref
  nodes   = { h6 = { address = "10.77.0.16" } }
  taints  = ["batch:NoSchedule"]
}

resource "slipway_manifests" "admins" {
  cluster = slipway_control_plane.main.ref
  name    = "admins"
  content = [yamlencode({
    apiVersion = "rbac.authorization.k8s.io/v1"
    kind       = "ClusterRoleBinding"
    metadata   = { name = "oidc-admins" }
    roleRef    = { apiGroup = "rbac.authorization.k8s.io", kind = "ClusterRole", name = "cluster-admin" }
    subjects   = [{ apiGroup = "rbac.authorization.k8s.io", kind = "Group", name = "oidc:admins" }]
  })]
}
