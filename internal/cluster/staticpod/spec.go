// Package staticpod runs the control plane's components as static pods: it compares their manifests, files and
// processes, restarts them in a safe order, and takes back a change with which they fail.
package staticpod

import (
	"embed"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/settingscheck"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var (
	//go:embed templates
	templateFiles embed.FS
	templates     = host.NewTemplates(templateFiles)
)

// The kinds of the steps on static pods.
const (
	StepRender  converge.StepKind = "render manifests"
	StepStart   converge.StepKind = "start control plane"
	StepRestart converge.StepKind = "restart static pods"
	StepProve   converge.StepKind = "prove static pods"
)

// The kinds of the findings about static pods.
const (
	FindingDrift       converge.FindingKind = "static pod drift"
	FindingLastServer  converge.FindingKind = "last API server"
	FindingMissedFiles converge.FindingKind = "missed files"
	FindingPortTaken   converge.FindingKind = "port taken"
)

// Spec is what is wanted of the static pods.
type Spec struct {
	Config kubeadm.Config
	Files  map[kubeadm.Component]Files
}

// Probe reads all that Diff and ObserveProcesses need.
func Probe() host.Probe { return manifestsProbe() + processProbe(kubeadm.Components...) }

func manifestsProbe() host.Probe {
	paths := append(kubeadm.CredentialPaths(), kubeadm.RenderedPath)
	for _, c := range kubeadm.Components {
		paths = append(paths, c.ManifestPath(), c.ReferencePath(), LastGoodManifestPath(c), c.RepairNotePath())
	}
	folders := host.ProbeFilesIn(cluster.ManifestDir) + host.ProbeFilesIn(kubeadm.BeforeRenewalDir)
	return host.ProbeFiles(paths...) + folders + filesProbe()
}

// FlagChecks has an entry for each of the components that has extra_args.
func (s Spec) FlagChecks(components []kubeadm.Component) []settingscheck.Check {
	var checks []settingscheck.Check
	for _, c := range components {
		if flags := cluster.Flags(s.Config.ExtraArgs[c]); flags != nil {
			checks = append(checks, settingscheck.Flags(s.Config.Cluster, string(c), flags))
		}
	}
	return checks
}
