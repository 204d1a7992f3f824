resource "slipway_control_plane" "main" {
  name               = "prod"
  kubernetes_version = "1.34.3" # Was 1.33.4.
  etcd               = slipway_etcd_cluster.main.ref
  nodes              = local.servers
}

# Follows the control plane, in the same apply.
resource "slipway_node_pool" "workers" {
  name            = "workers"
  cluster         = slipway_control_plane.main.ref
  max_unavailable = 2

  nodes = {
    h4 = { address = "10.77.0.14" }
    h5 = { address = "10.77.0.15" }
    h6 = { address = "10.77.0.16" }
  }
}

# Stays behind until its own version is raised.
resource "slipway_node_pool" "databases" {
  name               = "databases"
  cluster            = slipway_control_plane.main.ref
  kubernetes_version = "1.33.4"
  nodes              = { h7 = { address = "10.77.0.17" } }
}
