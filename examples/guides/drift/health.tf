variable "require_health" {
  type    = bool
  default = false
}

locals {
  cluster = slipway_node_pool.workers.ref
}

data "slipway_cluster_health" "main" {
  cluster = local.cluster

  lifecycle {
    postcondition {
      condition     = self.healthy || !var.require_health
      error_message = join("\n", concat(["The cluster is not healthy:"], self.problems))
    }
  }
}
