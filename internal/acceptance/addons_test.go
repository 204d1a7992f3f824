//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// ground is a running cluster, on which each test of an add-on keeps a state and a namespace of its own.
type ground struct {
	program string
	// server is a control-plane host that runs pods.
	server     string
	ref        string
	kubeconfig string
}

const groundOutputs = `
locals { cluster = slipway_control_plane.main.ref }
output "ref" { value = local.cluster }
data "slipway_kubeconfig" "admin" { cluster = local.cluster }
output "kubeconfig" {
  value     = data.slipway_kubeconfig.admin.kubeconfig
  sensitive = true
}
`

// groundOf takes a workspace whose configuration has groundOutputs.
func groundOf(t *testing.T, w *workspace, server string) ground {
	t.Helper()
	w.put(t, "admin.kubeconfig", w.must(t, "output", "-raw", "kubeconfig"))
	return ground{
		program:    w.program,
		server:     server,
		ref:        w.must(t, "output", "-json", "ref"),
		kubeconfig: w.path("admin.kubeconfig"),
	}
}

func (g ground) byKubeconfig() ground {
	g.ref = fmt.Sprintf("{ kubeconfig_path = %q }", g.kubeconfig)
	return g
}

// config has the cluster as local.cluster.
func (g ground) config(format string, args ...any) hcl {
	return hcl(requiredProviders + "locals {\ncluster = " + g.ref + "\n}\n" + fmt.Sprintf(format, args...))
}

// workspace has its own copy of the test charts.
func (g ground) workspace(t *testing.T, config hcl) *workspace {
	t.Helper()
	w := newWorkspaceFor(t, g.program, config)
	w.copyCharts(t)
	return w
}

func (g ground) kubectl(t *testing.T, namespace, arguments string) string {
	t.Helper()
	return on(t, g.server, "k() { kubectl -n "+namespace+` "$@"; }; k `+arguments)
}

func (g ground) helm(t *testing.T, arguments ...string) string {
	t.Helper()
	out, err := exec.Command("helm", append([]string{"--kubeconfig", g.kubeconfig}, arguments...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("helm %s: %v\n%s", strings.Join(arguments, " "), err, out)
	}
	return string(out)
}

func (w *workspace) copyCharts(t *testing.T) {
	t.Helper()
	assert.NilError(t, os.CopyFS(w.dir, os.DirFS("testdata/charts")))
}

// helmRelease is named after its chart.
func helmRelease(chart, namespace, more string) string {
	return fmt.Sprintf(`resource "slipway_helm_release" "main" {
  cluster = local.cluster
  name = %q
  namespace = %q
  chart = "./%[1]s"
  %[3]s
}
`, chart, namespace, more)
}

func (g ground) release(chart, namespace, more string) hcl {
	return g.config("%s", helmRelease(chart, namespace, more))
}

func values(fields string) string { return "values = [yamlencode({" + fields + "})]\n" }

// cniFromAChart is for a control plane of one node with cni = "none".
const cniFromAChart = `
resource "slipway_helm_release" "cni" {
  cluster = slipway_control_plane.main.ref
  name = "cni"
  namespace = "kube-system"
  chart = "./cni"
}
resource "slipway_helm_release" "web" {
  cluster = slipway_helm_release.cni.ref
  name = "web"
  chart = "./web"
}
`
