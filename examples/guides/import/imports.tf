import {
  to = slipway_etcd_cluster.main
  id = "10.77.0.11"
}

import {
  to = slipway_control_plane.main
  id = "10.77.0.11"
}

import {
  to = slipway_node_pool.workers
  id = "10.77.0.14"
}
