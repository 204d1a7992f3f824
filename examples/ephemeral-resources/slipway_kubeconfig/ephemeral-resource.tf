ephemeral "slipway_kubeconfig" "terraform" {
  cluster  = slipway_control_plane.main.ref
  user     = "terraform"
  lifetime = "2h"
}

# provider "kubernetes" {
#   host                   = ephemeral.slipway_kubeconfig.terraform.host
#   cluster_ca_certificate = ephemeral.slipway_kubeconfig.terraform.cluster_ca_certificate
#   client_certificate     = ephemeral.slipway_kubeconfig.terraform.client_certificate
#   client_key             = ephemeral.slipway_kubeconfig.terraform.client_key
# }
