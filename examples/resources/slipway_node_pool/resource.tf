resource "slipway_node_pool" "batch" {
  name    = "batch"
  cluster = slipway_control_plane.main.ref

  nodes = {
    h4 = { address = "10.77.0.14" }
    h5 = { address = "10.77.0.15" }
  }

  labels = { "example.com/tier" = "batch" }
  taints = ["example.com/tier=batch:NoSchedule"]

  kubelet {
    max_pods        = 200
    system_reserved = { memory = "1Gi" }
  }

  drain {
    timeout = "15m"
  }
}
