provider "slipway" {
  artifacts {
    source = "/srv/slipway"
  }
}
