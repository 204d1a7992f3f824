//go:build acceptance

package acceptance

import (
	"cmp"
	"fmt"
	"strings"
)

const requiredProviders = `terraform {
  required_providers {
    slipway = { source = "slipway/slipway" }
  }
}
`

// layout is a configuration. A resource without hosts is left out.
type layout struct {
	members, servers, workers []string
	etcdVersion, kubernetes   string
	protected                 bool
	// These are more lines of HCL: for the provider, each resource, a host by name, and the file.
	provider, etcd, plane, pool string
	host                        map[string]string
	more                        string
}

func (l layout) hostMap(names []string) string {
	var lines []string
	for _, name := range names {
		lines = append(lines, fmt.Sprintf("    %s = { address = %q, %s }\n", name, address(name), l.host[name]))
	}
	return "{\n" + strings.Join(lines, "") + "  }"
}

func (l layout) String() string {
	text := requiredProviders + fmt.Sprintf("provider \"slipway\" {\n%s\n}\n", l.provider)
	if l.members != nil {
		text += fmt.Sprintf(`resource "slipway_etcd_cluster" "main" {
  name = "prod"
  version = %q
  members = %s
  deletion_protection = %t
  %s
}
`, cmp.Or(l.etcdVersion, "3.6.17"), l.hostMap(l.members), l.protected, l.etcd)
	}
	if l.servers != nil {
		text += fmt.Sprintf(`resource "slipway_control_plane" "main" {
  name = "prod"
  kubernetes_version = %q
  etcd = slipway_etcd_cluster.main.ref
  nodes = %s
  deletion_protection = %t
  %s
}
`, cmp.Or(l.kubernetes, "1.34.3"), l.hostMap(l.servers), l.protected, l.plane)
	}
	if l.workers != nil {
		text += fmt.Sprintf(`resource "slipway_node_pool" "workers" {
  name = "workers"
  cluster = slipway_control_plane.main.ref
  nodes = %s
  %s
}
`, l.hostMap(l.workers), l.pool)
	}
	return text + l.more
}

func hosts(names string) []string { return strings.Fields(names) }

// fiveHosts is the layout of examples/ha-cluster.
func fiveHosts() layout {
	return layout{members: hosts("h1 h2 h3"), servers: hosts("h1 h2 h3"), workers: hosts("h4 h5")}
}
