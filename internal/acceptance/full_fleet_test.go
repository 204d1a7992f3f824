//go:build acceptance && full

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// fleet is clusters of one host each, by that host's name.
type fleet map[string]ground

func newFleet(t *testing.T, plane string, names ...string) fleet {
	t.Helper()
	useHosts(t, names...)
	f := fleet{}
	workspaces := map[string]*workspace{}
	step(t, "clusters", func(inner *testing.T) {
		for _, name := range names {
			config := layout{members: hosts(name), servers: hosts(name), plane: plane, more: groundOutputs}
			w := newWorkspace(t, config)
			workspaces[name] = w
			inner.Run(name, func(t *testing.T) {
				t.Parallel()
				w.apply(t)
			})
		}
	})
	for name, w := range workspaces {
		f[name] = groundOf(t, w, name)
	}
	return f
}

// config has each cluster as a local named after its host.
func (f fleet) config(parts ...string) hcl {
	text := requiredProviders
	for name, g := range f {
		text += fmt.Sprintf("locals {\n%s = %s\n}\n", name, g.ref)
	}
	return hcl(text + strings.Join(parts, "\n"))
}

func hubOn(cluster, settings string) string {
	return fmt.Sprintf(`resource "slipway_karmada" "hub" {
  cluster = %s
  version = "1.18.2"
  address = "10.77.0.11"
  storage { local_nodes = ["h1"] }
  %s
}
locals { karmada = slipway_karmada.hub.ref }
data "slipway_kubeconfig" "karmada" { cluster = local.karmada }
output "kubeconfig" {
  value = data.slipway_kubeconfig.karmada.kubeconfig
  sensitive = true
}
output "ref" { value = local.karmada }
`, cluster, settings)
}

func karmadaMember(resource, host, name, mode, more string) string {
	return fmt.Sprintf(`resource "slipway_karmada_member" %q {
  karmada = local.karmada
  cluster = local.%s
  name = %q
  mode = %q
%s
}
`, resource, host, name, mode, more)
}

// karmadaAPI is the path of a kubeconfig, which is used from where Terraform runs, as a person would.
type karmadaAPI string

func (k karmadaAPI) try(arguments string) (string, error) {
	command := exec.Command("sh", "-ec", "kubectl "+arguments)
	command.Env = append(os.Environ(), "KUBECONFIG="+string(k))
	out, err := command.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (k karmadaAPI) kubectl(t *testing.T, arguments string) string {
	t.Helper()
	out, err := k.try(arguments)
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", arguments, err, out)
	}
	return out
}

func (k karmadaAPI) ready(t *testing.T, member string) string {
	t.Helper()
	return k.kubectl(t, "get cluster "+member+` -o jsonpath='{.status.conditions[?(@.type=="Ready")].status}'`)
}

func through(member string) string {
	return "--server https://10.77.0.11:32443/apis/cluster.karmada.io/v1alpha1/clusters/" + member + "/proxy "
}
