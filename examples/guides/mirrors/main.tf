provider "slipway" {
  artifacts {
    source = "https://files.example.com/upstream"
  }

  registry {
    host    = "docker.io"
    mirrors = ["https://mirror.example.com"]
  }

  registry {
    host     = "registry.example.com:5000"
    ca_path  = "registry-ca.crt"
    username = "nodes" # The password comes from SLIPWAY_REGISTRY_2_PASSWORD.
  }

  http_proxy {
    url      = "http://proxy.example.com:3128"
    no_proxy = [".example.com"]
  }
}
