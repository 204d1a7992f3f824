variable "hosts_csv" {
  type    = string
  default = "hosts.csv"
}

locals {
  # csvdecode keeps a byte order mark, and fails on a line of spaces.
  text  = replace(trimprefix(file(var.hosts_csv), "\ufeff"), "\r", "\n")
  lines = [for line in split("\n", local.text) : line if trim(line, " ,") != ""]
  rows  = [for row in csvdecode(join("\n", local.lines)) : { for key, cell in row : lower(trimspace(key)) => cell }]
}

resource "slipway_node_pool" "workers" {
  name    = "workers"
  cluster = slipway_control_plane.main.ref
  nodes   = { for row in local.rows : row.name => row }
}
