package recipe

import (
	"github.com/slipway/terraform-provider-slipway/internal/lab/store"
)

const (
	metalLBModule   = "go.universe.tf/metallb"
	localPathModule = "github.com/rancher/local-path-provisioner"
)

// production is the real software that examples/production installs, with its own charts.
func (c *catalog) production() []*store.Part {
	metalLB, localPath := c.tool("metallb"), c.tool("local-path-provisioner")
	return []*store.Part{
		c.metricsServer(),
		c.toolImages("metallb", metalLBModule, "quay.io/metallb",
			map[string]string{"controller": "controller", "speaker": "speaker"}),
		c.toolImages("local-path-provisioner", localPathModule, "docker.io/rancher",
			map[string]string{"local-path-provisioner": "usr/bin/local-path-provisioner"}),
		moduleFiles("production-charts", "the production example's charts",
			moduleFolder{c.tool("metrics-server"), metricsServerModule, "charts/metrics-server", "metrics-server"},
			moduleFolder{metalLB, metalLBModule, "charts/metallb", "metallb"},
			moduleFolder{localPath, localPathModule, "deploy/chart/local-path-provisioner", "local-path-provisioner"},
		),
	}
}
