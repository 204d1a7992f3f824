data "slipway_host" "h4" {
  address = "10.77.0.14"
}

output "h4" {
  value = "${data.slipway_host.h4.os} ${data.slipway_host.h4.os_version} on ${data.slipway_host.h4.architecture}"
}
