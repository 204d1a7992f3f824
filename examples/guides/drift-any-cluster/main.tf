data "slipway_cluster_health" "legacy" {
  cluster                    = { kubeconfig_path = "~/.kube/config", context = "legacy" }
  certificates_expire_within = "720h"
}

output "problems" {
  value = data.slipway_cluster_health.legacy.problems
}
