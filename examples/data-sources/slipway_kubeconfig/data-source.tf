data "slipway_kubeconfig" "admin" {
  cluster = slipway_control_plane.main.ref
  server  = "https://10.77.0.11:6443"
}

output "kubeconfig" {
  value     = data.slipway_kubeconfig.admin.kubeconfig
  sensitive = true
}
