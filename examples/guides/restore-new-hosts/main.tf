provider "slipway" {
  abandon_hosts = ["10.77.0.11", "10.77.0.12", "10.77.0.13"]
}

# The members of etcd, and the nodes of the control plane.
locals {
  servers = {
    h6 = { address = "10.77.0.16" }
    h7 = { address = "10.77.0.17" }
    h8 = { address = "10.77.0.18" }
  }
}

resource "slipway_etcd_cluster" "main" {
  name    = "prod"
  version = "3.6.17"
  members = local.servers

  restore {
    id       = "new-servers"
    snapshot = "./etcd-20260301T060000Z.db" # On the machine that runs Terraform.
  }
}
