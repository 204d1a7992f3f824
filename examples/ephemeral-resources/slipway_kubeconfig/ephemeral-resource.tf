ephemeral "slipway_kubeconfig" "terraform" {
  cluster  = slipway_control_plane.main.ref
  user     = "terraform"
  groups   = ["slipway:admins"]
  lifetime = "2h"
}
