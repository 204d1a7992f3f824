package recipe

import (
	"context"
	"os"
	"path/filepath"

	"github.com/slipway/terraform-provider-slipway/internal/lab/store"
)

const (
	certManagerModule   = "github.com/cert-manager/cert-manager"
	metricsServerModule = "sigs.k8s.io/metrics-server"
)

// charts is the real software on which releases are tested.
func (c *catalog) charts() []*store.Part {
	certManager := c.toolImages("cert-manager", certManagerModule, "quay.io/jetstack",
		map[string]string{"webhook": "cert-manager-webhook", "cainjector": "cert-manager-cainjector"})
	for _, program := range []string{"webhook", "cainjector"} {
		certManager.Inputs = append(certManager.Inputs, c.source("internal/tools/cert-manager", program, "main.go"))
	}
	return []*store.Part{
		helm(),
		certManager,
		c.metricsServer(),
		c.upstreamFiles(),
		condaTools("helm-provider", "hashicorp/helm", "terraform-provider-helm=3.1.2"),
	}
}

// upstreamFiles has the two projects' own charts, and cert-manager's CRDs, from their Go modules.
func (c *catalog) upstreamFiles() *store.Part {
	certManager, metricsServer := c.tool("cert-manager"), c.tool("metrics-server")
	return moduleFiles("upstream-files", "upstream's charts and CRDs",
		moduleFolder{certManager, certManagerModule, "deploy/crds", "cert-manager-crds"},
		moduleFolder{certManager, certManagerModule, "deploy/charts/cert-manager", "charts/cert-manager"},
		moduleFolder{metricsServer, metricsServerModule, "charts/metrics-server", "charts/metrics-server"},
	)
}

// moduleFolder is a folder of a module that a tool requires, and its place in a part.
type moduleFolder struct {
	build            goBuild
	module, from, to string
}

// moduleFiles is a part that holds copies of such folders.
func moduleFiles(name, title string, copies ...moduleFolder) *store.Part {
	var inputs []string
	for _, each := range copies {
		inputs = append(inputs, each.build.inputs(each.from, each.to)...)
	}
	return &store.Part{
		Name: name, Title: title, Inputs: inputs,
		Build: func(ctx context.Context, dir string) error {
			for _, each := range copies {
				root, err := each.build.moduleFolder(ctx, each.module)
				if err != nil {
					return err
				}
				if err := os.CopyFS(filepath.Join(dir, each.to), os.DirFS(filepath.Join(root, each.from))); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func (c *catalog) metricsServer() *store.Part {
	return c.toolImages("metrics-server", metricsServerModule, "registry.k8s.io/metrics-server",
		map[string]string{"metrics-server": "metrics-server"})
}
