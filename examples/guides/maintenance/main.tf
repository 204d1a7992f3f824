# The members of etcd, and the nodes of the control plane.
locals {
  servers = {
    h1 = { address = "10.77.0.11" }
    h2 = { address = "10.77.0.12", maintenance = true }
    h3 = { address = "10.77.0.13" }
  }
}
