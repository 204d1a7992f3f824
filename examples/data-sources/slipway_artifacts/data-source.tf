data "slipway_artifacts" "site" {
  etcd_versions       = ["3.6.17"]
  kubernetes_versions = ["1.33.4", "1.34.3"]
  architectures       = ["amd64"]
  addons              = ["kuboard"]
  extra_images        = ["docker.io/library/busybox:1.37"]
}

output "list" {
  value = data.slipway_artifacts.site.list
}
