locals {
  servers = { h1 = { address = "10.77.0.11" }, h2 = { address = "10.77.0.12" }, h3 = { address = "10.77.0.13" } }
}
