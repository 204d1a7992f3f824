moved {
  from = slipway_node_pool.workers
  to   = slipway_node_pool.general
}

resource "slipway_node_pool" "general" {
  name    = "workers" # The name itself cannot change.
  cluster = slipway_control_plane.main.ref
  nodes   = { h4 = { address = "10.77.0.14" } }
}
