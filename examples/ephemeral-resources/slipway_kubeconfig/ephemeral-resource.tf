ephemeral "slipway_kubeconfig" "terraform" {
  cluster  = slipway_control_plane.main.ref
  user     = "terraform"
  lifetime = "2h"
}
