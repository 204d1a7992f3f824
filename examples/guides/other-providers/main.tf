terraform {
  required_providers {
    slipway    = { source = "slipway/slipway" }
    kubernetes = { source = "hashicorp/kubernetes", version = "~> 2.38" }
    helm       = { source = "hashicorp/helm", version = "~> 3.0" }
  }
}

data "terraform_remote_state" "cluster" {
  backend = "local"
  config  = { path = "../cluster/terraform.tfstate" }
}

ephemeral "slipway_kubeconfig" "terraform" {
  cluster  = data.terraform_remote_state.cluster.outputs.cluster
  user     = "terraform"
  groups   = ["slipway:admins"]
  lifetime = "2h"
}

provider "kubernetes" {
  host                   = ephemeral.slipway_kubeconfig.terraform.host
  cluster_ca_certificate = ephemeral.slipway_kubeconfig.terraform.cluster_ca_certificate
  client_certificate     = ephemeral.slipway_kubeconfig.terraform.client_certificate
  client_key             = ephemeral.slipway_kubeconfig.terraform.client_key
}

provider "helm" {
  kubernetes = {
    host                   = ephemeral.slipway_kubeconfig.terraform.host
    cluster_ca_certificate = ephemeral.slipway_kubeconfig.terraform.cluster_ca_certificate
    client_certificate     = ephemeral.slipway_kubeconfig.terraform.client_certificate
    client_key             = ephemeral.slipway_kubeconfig.terraform.client_key
  }
}
