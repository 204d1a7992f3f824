# Through a local, Terraform does not put the read off while the resource has drift.
locals {
  cluster = slipway_control_plane.main.ref
}

data "slipway_cluster_health" "main" {
  cluster = local.cluster # Or, for any cluster: { kubeconfig_path = "~/.kube/config", context = "legacy" }
}

output "problems" {
  value = data.slipway_cluster_health.main.problems
}
