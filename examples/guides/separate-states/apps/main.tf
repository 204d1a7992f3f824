data "terraform_remote_state" "cluster" {
  backend = "local"
  config  = { path = "../cluster/terraform.tfstate" }
}

resource "slipway_helm_release" "app" {
  cluster   = data.terraform_remote_state.cluster.outputs.cluster
  name      = "app"
  namespace = "app"
  chart     = "./chart"
}
