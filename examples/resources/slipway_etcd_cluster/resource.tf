resource "slipway_etcd_cluster" "main" {
  name    = "prod"
  version = "3.6.17"

  members = {
    h1 = { address = "10.77.0.11" }
    h2 = { address = "10.77.0.12" }
    h3 = { address = "h3.example.com", internal_address = "10.77.0.13", port = 2222 }
  }

  quota_backend_bytes = 4 * 1024 * 1024 * 1024
  extra_env           = { ETCD_TLS_MIN_VERSION = "TLS1.3" }

  backup {
    interval = "6h"
  }
}
