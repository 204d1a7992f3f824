package hub

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdbackup"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func example() Spec {
	return Spec{
		Ref: karmada.Ref{
			Namespace:  "hub",
			Address:    "192.0.2.1",
			AdminGroup: "admins",
			Version:    compat.MustParse("1.18.2"),
			APIPort:    32443,
			TunnelPort: 32091,
		},
		Kubernetes:  compat.MustParse("1.34.3"),
		Storage:     etcdchart.Spec{Members: 3, Size: "5Gi"},
		RenewBefore: 720 * time.Hour,
		CRDsPinned:  true,
		LoadCRDs: func(context.Context) (crds.Bundle, error) {
			return crds.Bundle{Definitions: []*unstructured.Unstructured{}}, nil
		},
	}
}

// withEverything has every option on.
func withEverything() Spec {
	spec := example()
	spec.Replicas, spec.PullSecrets = 2, []string{"login"}
	spec.Search, spec.MetricsAdapter, spec.Descheduler = true, true, true
	spec.Backups.Schedule = &etcdbackup.Schedule{Interval: time.Hour, Keep: 1}
	return spec
}

func render(t *testing.T, spec Spec, st stage) []*unstructured.Unstructured {
	t.Helper()
	embedded, err := New(access.Scope{}, spec).chart(t.Context(), st)
	assert.NilError(t, err)
	values := spec.values(st, nil)
	rendering, err := embedded.Render(chart.RenderOptions{Name: st.name, Namespace: spec.Namespace, Values: values})
	if err != nil || len(rendering.Objects) == 0 {
		t.Fatalf("%s gives %d objects: %v", st.name, len(rendering.Objects), err)
	}
	return rendering.Objects
}

func TestAStageRestartsForExactlyTheCertificatesThatItMounts(t *testing.T) {
	withoutTunnel := withEverything()
	withoutTunnel.TunnelPort = 0
	for _, spec := range []Spec{example(), withEverything(), withoutTunnel} {
		issued := secretNames(spec.certificates(nil))
		for _, st := range spec.wantedStages() {
			var mounted []string
			for _, pod := range pods(t, spec, st) {
				for _, volume := range pod.Volumes {
					others := append([]string{karmada.AuthoritiesSecret, karmada.RevokedSecret}, mounted...)
					if volume.Secret != nil && !slices.Contains(others, volume.Secret.SecretName) {
						mounted = append(mounted, volume.Secret.SecretName)
						assert.Check(t, is.Contains(issued, volume.Secret.SecretName))
					}
				}
			}
			// The tunnel's certificate is issued and watched even while the tunnel is off.
			if st.name == aggregated.name && spec.TunnelPort == 0 {
				mounted = append(mounted, karmada.TunnelServer)
			}
			assert.DeepEqual(t, slices.Sorted(slices.Values(mounted)), slices.Sorted(slices.Values(spec.loadedBy(st))))
		}
	}
}

// pods returns the pod of each of the stage's workloads, by the workload's name.
func pods(t *testing.T, spec Spec, st stage) map[string]corev1.PodSpec {
	t.Helper()
	found := map[string]corev1.PodSpec{}
	for _, object := range render(t, spec, st) {
		if kube.RunsPods(object) {
			found[object.GetName()] = kube.As[appsv1.Deployment](object.Object).Spec.Template.Spec
		}
	}
	return found
}

func TestAnUpgradeOfKarmadaLeavesItsEtcdAndAPIServerAlone(t *testing.T) {
	newer := example()
	newer.Version = compat.MustParse("1.19.0")
	var changed []string
	for _, st := range allStages {
		if st.wanted(newer) && !reflect.DeepEqual(example().values(st, nil), newer.values(st, nil)) {
			changed = append(changed, st.name)
		}
	}
	if want := []string{aggregated.name, base.name, controllers.name}; !slices.Equal(changed, want) {
		t.Errorf("it changes %v, want %v", changed, want)
	}
}

func TestLostCAsAreNotReplacedByARepair(t *testing.T) {
	created := New(access.Scope{Intent: access.Create}, example()).Compare(Observed{})
	assert.DeepEqual(t, kubetest.StepKinds(created), []converge.StepKind{StepMakeCAs})
	for _, intent := range []access.Intent{access.Refresh, access.Repair, access.Edit} {
		plan := planAuthorities(input{hub: New(access.Scope{Intent: intent}, example())})
		assert.Check(t, plan.Idle())
		assert.Check(t, is.Len(plan.WithSeverity(converge.Unrepairable, converge.Refusal), 1))
	}
}

func TestFoldersAreProbedRightBeforeTheCAsAreMade(t *testing.T) {
	spec := example()
	spec.Storage.Nodes = []string{"a"}
	server, scope := apptest.Start(t, "outer")
	apptest.ServeBuiltIns(server)
	scope.Intent = access.Create
	_, plan, err := converge.ObserveAndCompare(t.Context(), New(scope, spec))
	assert.NilError(t, err)
	assert.DeepEqual(t, kubetest.StepKinds(plan), []converge.StepKind{etcdchart.StepProbeFolders, StepMakeCAs})
}

func TestADestroyNeedsToKnowThatThereAreNoMembers(t *testing.T) {
	const edgeCluster = "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: edge}}"
	for _, c := range []struct {
		request string
		members bool
		want    string
	}{
		{"", false, ""},
		{"", true, "still has the members edge"},
		{"GET /apis/cluster.karmada.io/v1alpha1", false, "cannot tell"},
		{"GET " + karmada.ClustersPath, false, "cannot tell"},
	} {
		server, scope := apptest.Start(t, "hub")
		server.Serve(edgeCluster)
		if c.members {
			server.Put(edgeCluster)
		}
		server.Fail(c.request, http.StatusServiceUnavailable)
		var o Observed
		o.leftovers.members, o.leftovers.membersErr = memberNames(t.Context(), scope.Open(t.Context()))
		plan := New(scope, example()).Compare(o)
		got := converge.FormatFindings(plan.WithSeverity(converge.Refusal))
		if !strings.Contains(got, c.want) ||
			c.want == "" && got != "" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

// The stand-in runs no Karmada, so the loop is followed as far as Karmada's own API.
func TestTheServersAreInstalledAndRemovedInOrder(t *testing.T) {
	server, scope := apptest.Start(t, "outer", "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: "+
		"{name: a}}")
	apptest.ServeBuiltIns(server)
	spec := example()
	spec.Address, spec.APIPort = "127.0.0.1", refusingPort(t)
	spec.Storage.Class = "a"
	spec.WaitLimit = time.Second
	spec.Abandoned = true
	scope.Intent = access.Create
	var steps []string
	_, _, err := converge.Run(t.Context(), New(scope, spec), converge.Options{Parallel: 1, Progress: func(line string) {
		if step, started := strings.CutSuffix(line, ": started"); started && !strings.Contains(step, "issue the") {
			steps = append(steps, step)
		}
	}})
	assert.ErrorContains(t, err, "wait for its API")
	assert.DeepEqual(t, steps, []string{
		"hub/karmada: make the CAs", "hub/karmada: make the list of revoked tunnel certificates",
		"hub/karmada-etcd: install", "hub/karmada-apiserver: install", "hub/karmada-aggregated-apiserver: install",
		"hub/karmada: wait for its API",
	})

	scope.Intent = access.Delete
	assert.DeepEqual(t, apptest.Apply(t, New(scope, spec)), []string{
		"hub/karmada-aggregated-apiserver: uninstall", "hub/karmada-apiserver: uninstall",
		"hub/karmada-etcd: uninstall", "hub/karmada: delete its certificates",
	})
	kept := server.Get("{apiVersion: v1, kind: Secret, metadata: {namespace: hub, name: karmada-authorities}}")
	assert.Check(t, kept != nil)
}

// refusingPort is that of a local server which speaks no TLS.
func refusingPort(t *testing.T) int {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}
