locals {
  servers = { h3 = { address = "10.77.0.13" }, h4 = { address = "10.77.0.14" } }
}

variable "issuer" {
  type    = string
  default = "https://login.example.com"
}

resource "slipway_etcd_cluster" "main" {
  name    = "prod"
  version = "3.6.17"
  members = { h3 = local.servers.h3 }
}
