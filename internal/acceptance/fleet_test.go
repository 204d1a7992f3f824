//go:build acceptance

package acceptance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// fleet is clusters, each by the name of its first host.
type fleet map[string]ground

// newFleet makes a cluster of each host.
func newFleet(t *testing.T, plane string, names ...string) fleet {
	t.Helper()
	return newFleetOf(t, oneHostClusters(plane, names...)...)
}

func oneHostClusters(plane string, names ...string) []layout {
	var clusters []layout
	for _, name := range names {
		clusters = append(clusters, layout{members: hosts(name), servers: hosts(name), plane: plane})
	}
	return clusters
}

func newFleetOf(t *testing.T, clusters ...layout) fleet {
	t.Helper()
	return applyFleet(t, fleetWorkspaces(t, clusters...))
}

// fleetWorkspaces has a workspace for each cluster, under the name of its first host.
func fleetWorkspaces(t *testing.T, clusters ...layout) map[string]*workspace {
	t.Helper()
	workspaces := map[string]*workspace{}
	for _, config := range clusters {
		useHosts(t, config.servers...)
		config.more += groundOutputs
		workspaces[config.servers[0]] = newWorkspace(t, config)
	}
	return workspaces
}

// applyFleet makes the workspaces' clusters side by side.
func applyFleet(t *testing.T, workspaces map[string]*workspace) fleet {
	t.Helper()
	step(t, "clusters", func(t *testing.T) {
		for name, w := range workspaces {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				w.apply(t)
			})
		}
	})
	f := fleet{}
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

// hubOn declares a hub on h1.
func hubOn(cluster, settings string) string { return hubAt("h1", cluster, settings) }

// hubAt declares a hub with its data on the hosts, and the first one's address.
func hubAt(names, cluster, settings string) string {
	return fmt.Sprintf(`resource "slipway_karmada" "hub" {
  cluster = %s
  version = "1.18.2"
  address = %q
  storage { local_nodes = ["%s"] }
  %s
}
locals { karmada = slipway_karmada.hub.ref }
data "slipway_kubeconfig" "karmada" { cluster = local.karmada }
output "kubeconfig" {
  value = data.slipway_kubeconfig.karmada.kubeconfig
  sensitive = true
}
output "ref" { value = local.karmada }
`, cluster, address(hosts(names)[0]), strings.Join(hosts(names), `", "`), settings)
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

// await repeats a command until it prints what is wanted.
func (k karmadaAPI) await(t *testing.T, arguments, want string) {
	t.Helper()
	assert.NilError(t, converge.Await(t.Context(), 5*time.Minute, func(context.Context) error {
		out, err := k.try(arguments)
		if err != nil || out != want {
			time.Sleep(time.Second)
			return errors.Join(err, fmt.Errorf("kubectl %s gives %q, want %q", arguments, out, want))
		}
		return nil
	}))
}

// through is the start of kubectl's arguments for a member, by way of the hub on the host.
func through(hub, member string) string {
	const server = "--server https://%s:32443/apis/cluster.karmada.io/v1alpha1/clusters/%s/proxy "
	return fmt.Sprintf(server, address(hub), member)
}

// karmadaScene has a hub, and members that are named after their modes.
type karmadaScene struct {
	fleet
	// hubHost is at the hub's address.
	hubHost string
	// modes has the host of each member.
	modes        map[string]string
	hub, members *workspace
	api          karmadaAPI
	// karmada declares local.karmada, for a state other than the hub's.
	karmada string
}

// takeHub reads the outputs of the hub's workspace.
func (s *karmadaScene) takeHub(t *testing.T) {
	t.Helper()
	s.hub.put(t, "karmada.kubeconfig", s.hub.must(t, "output", "-raw", "kubeconfig"))
	s.api = karmadaAPI(s.hub.path("karmada.kubeconfig"))
	s.karmada = "locals {\nkarmada = " + s.hub.must(t, "output", "-json", "ref") + "\n}\n"
}

func (s karmadaScene) joined(names ...string) hcl { return s.joinedWith("", names...) }

func (s karmadaScene) joinedWith(settings string, names ...string) hcl {
	parts := []string{s.karmada}
	for _, mode := range names {
		parts = append(parts, karmadaMember(mode, s.modes[mode], mode, mode, settings))
	}
	return s.config(parts...)
}

// helloWorkspace declares a Deployment in Karmada, and places it on the members.
func (s karmadaScene) helloWorkspace(t *testing.T, members ...string) *workspace {
	t.Helper()
	w := newWorkspace(t, s.config(s.karmada, fmt.Sprintf(`resource "slipway_helm_release" "hello" {
  cluster = local.karmada
  name = "hello"
  namespace = "hello"
  chart = "./hello"
  values = [yamlencode({ members = ["%s"] })]
}`, strings.Join(members, `", "`))))
	assert.NilError(t, os.CopyFS(w.path("hello"), os.DirFS("../../examples/fleet/hello")))
	return w
}

func (s karmadaScene) expectHello(t *testing.T, members ...string) {
	t.Helper()
	const replicas = "-n hello get deployment hello -o jsonpath='{.status.readyReplicas}'"
	for _, member := range members {
		assert.Equal(t, s.api.kubectl(t, through(s.hubHost, member)+replicas), "1", "the Deployment in "+member)
	}
}
