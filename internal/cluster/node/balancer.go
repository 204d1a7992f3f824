package node

import (
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const balancerConfigPath = "/etc/slipway/haproxy.cfg"

type balancerValues struct {
	Listen  string
	Servers []host.Spec
	// Old is set for HAProxy 1.5, which release 7 of the Red Hat family has.
	Old bool
	// Fallback sends connections to any API server that listens, while none is ready.
	Fallback bool
}

// balancer is the HAProxy through which a node reaches the API servers.
func (s Spec) balancer(snapshot host.Snapshot) host.Service {
	manager := snapshot.Facts.PackageManager()
	values := balancerValues{
		Listen:  s.Cluster.NodeEndpoint(),
		Servers: s.Cluster.Servers,
		Old:     manager == "yum" || manager == "dnf" && strings.HasPrefix(snapshot.Facts.OSVersion, "7"),
	}
	// A file that lacks only the fallback stays, since a new provider version restarts nothing.
	values.Fallback = snapshot.Files[balancerConfigPath].Content != host.Render(templates, "haproxy.cfg", values)
	return host.NewService(cluster.BalancerUnit, host.Render(templates, "haproxy.service", ""), nil, host.File{
		Path: balancerConfigPath, Mode: host.Public, Parse: parseBalancerConfig,
		Content: host.Render(templates, "haproxy.cfg", values),
		Shown:   configdiff.Named("server", "bind"),
	})
}

// parseBalancerConfig files the fallback's lines under one name, so that drift lists each server once.
func parseBalancerConfig(content string) configdiff.List {
	main, fallback, found := strings.Cut(content, "use_backend listening")
	settings := configdiff.Lines(main)
	if found {
		settings["the fallback"] = fallback
	}
	return settings
}
