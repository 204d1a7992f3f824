provider "slipway" {
  abandon_hosts = ["10.77.0.12"] # Take this out after the apply.
}

# The members of etcd, and the nodes of the control plane.
locals {
  servers = {
    h1 = { address = "10.77.0.11" }
    h3 = { address = "10.77.0.13" }
    h6 = { address = "10.77.0.16" } # In place of h2, at 10.77.0.12.
  }
}
