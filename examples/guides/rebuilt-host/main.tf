variable "h2_host_key" {
  description = "The SHA256: fingerprint that ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub prints on h2."
  type        = string
}

locals {
  servers = {
    h1 = { address = "10.77.0.11" }
    h2 = { address = "10.77.0.12", host_key = var.h2_host_key }
    h3 = { address = "10.77.0.13" }
  }
}
