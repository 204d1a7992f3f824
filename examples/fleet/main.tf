terraform {
  required_version = ">= 1.11"
  required_providers {
    slipway = { source = "slipway/slipway" }
  }
}

locals {
  # Each cluster is one host here, and each member is named after its mode.
  hosts   = { hub = "10.77.0.11", push = "10.77.0.12", pull = "10.77.0.13", tunnel = "10.77.0.14" }
  members = toset(["push", "pull", "tunnel"])
}

resource "slipway_etcd_cluster" "all" {
  for_each = local.hosts
  name     = each.key
  version  = "3.6.17"
  members  = { (each.key) = { address = each.value } }
}

resource "slipway_control_plane" "all" {
  for_each           = local.hosts
  name               = each.key
  kubernetes_version = "1.34.3"
  etcd               = slipway_etcd_cluster.all[each.key].ref
  nodes              = { (each.key) = { address = each.value } }
  allow_workloads    = true
}

resource "slipway_karmada" "hub" {
  cluster = slipway_control_plane.all["hub"].ref
  version = "1.18.2"
  address = local.hosts.hub

  storage {
    local_nodes = ["hub"]
  }
}

resource "slipway_karmada_member" "all" {
  for_each = local.members
  karmada  = slipway_karmada.hub.ref
  cluster  = slipway_control_plane.all[each.key].ref
  name     = each.key
  mode     = each.key
}

# A Deployment and its PropagationPolicy, in Karmada's own API.
resource "slipway_helm_release" "hello" {
  cluster   = slipway_karmada.hub.ref
  name      = "hello"
  namespace = "hello"
  chart     = "./hello"
  values    = [yamlencode({ members = [for member in slipway_karmada_member.all : member.name] })]
}

locals { karmada = slipway_karmada.hub.ref }

data "slipway_kubeconfig" "karmada" {
  cluster = local.karmada
}

output "kubeconfig" {
  value     = data.slipway_kubeconfig.karmada.kubeconfig
  sensitive = true
}
