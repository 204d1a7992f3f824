output "cluster" {
  value = slipway_control_plane.main.ref # It holds no secret.
}
