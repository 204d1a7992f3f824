resource "slipway_control_plane" "main" {
  name               = "prod"
  kubernetes_version = "1.34.3"
  etcd               = slipway_etcd_cluster.main.ref
  nodes              = local.servers
  admin_group        = "slipway:admins-2" # Was the default, slipway:admins.
}
