locals {
  phase = "trust" # Then "switch", and then "drop", with an apply for each.
}

resource "slipway_etcd_cluster" "main" {
  name    = "prod"
  version = "3.6.17"
  members = local.servers

  rotation {
    id    = "lost-laptop"
    phase = local.phase
  }
}

resource "slipway_control_plane" "main" {
  name               = "prod"
  kubernetes_version = "1.34.3"
  etcd               = slipway_etcd_cluster.main.ref
  nodes              = local.servers

  rotation {
    id    = "lost-laptop"
    phase = local.phase
  }
}
