terraform {
  required_version = ">= 1.11"
  required_providers {
    slipway = { source = "slipway/slipway" }
  }
}

# Logins come from ssh-agent, ~/.ssh/config or SLIPWAY_SSH_* variables.
provider "slipway" {}

variable "deletion_protection" {
  type    = bool
  default = true
}

locals {
  servers = {
    h1 = { address = "10.77.0.11" }
    h2 = { address = "10.77.0.12" }
    h3 = { address = "10.77.0.13" }
  }
}

resource "slipway_etcd_cluster" "main" {
  name                = "prod"
  version             = "3.6.17"
  members             = local.servers
  deletion_protection = var.deletion_protection
}

resource "slipway_control_plane" "main" {
  name                = "prod"
  kubernetes_version  = "1.34.3"
  etcd                = slipway_etcd_cluster.main.ref
  nodes               = local.servers
  deletion_protection = var.deletion_protection
}

resource "slipway_node_pool" "workers" {
  name    = "workers"
  cluster = slipway_control_plane.main.ref
  nodes = {
    h4 = { address = "10.77.0.14" }
    h5 = { address = "10.77.0.15" }
  }
}
