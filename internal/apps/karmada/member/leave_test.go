package member

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

const edgeCluster = "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: edge}, spec: " +
	"{id: member}}"

func account(name, membership string) string {
	return "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: karmada-cluster, name: " + name +
		", annotations: {slipway/member: '" + membership + "'}}}"
}

func TestWhichAccountsAnUnjoinDeletes(t *testing.T) {
	for _, c := range []struct {
		name, claim, other string
		want               []string
	}{
		{"its own", "edge in hub", "default", nil},
		{
			"those of another Karmada of Slipway's", "edge in elsewhere", "default",
			[]string{impersonator, "karmada-edge"},
		},
		{"those that karmadactl has made since", "", "default", []string{impersonator, "karmada-edge"}},
		{"an impersonator that another Karmada shares", "edge in hub", "karmada-second", []string{impersonator}},
	} {
		member, scope := apptest.Start(t, "member", account(impersonator, c.claim), account("karmada-edge", ""),
			account(c.other, ""))
		hubServer, hub := apptest.Start(t, "hub", edgeCluster)
		spec := Spec{Name: "edge", Mode: Push, WaitLimit: time.Minute}
		if _, _, err := converge.Run(t.Context(), New(scope, hub, spec), converge.Options{}); err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		left := slices.DeleteFunc([]string{impersonator, "karmada-edge"},
			func(name string) bool { return member.Get(account(name, "")) == nil })
		if !slices.Equal(left, c.want) || hubServer.Get(edgeCluster) != nil {
			t.Errorf("%s: %v are left, want %v; the Cluster is %v", c.name, left, c.want, hubServer.Get(edgeCluster))
		}
	}
}

func TestKarmadaLosesItsRightsFirst(t *testing.T) {
	work := func(kind string) string {
		return "{apiVersion: work.karmada.io/v1alpha1, kind: Work, metadata: {namespace: " +
			"karmada-es-edge, name: " + strings.ToLower(kind) +
			"}, spec: {workload: {manifests: [{apiVersion: v1, kind: " + kind + ", metadata: {name: x}}]}}}"
	}
	for deleteWorkloads, want := range map[bool]string{
		false: "edge: delete its accounts; edge: what Karmada has put there stays in the member, " +
			"and is no longer managed: Deployment x",
		true: "edge: delete its accounts; edge: " +
			"unjoining deletes from the member what Karmada has put there: Deployment x",
	} {
		_, scope := apptest.Start(t, "member", account(impersonator, "edge in hub"))
		server, hub := apptest.Start(t, "hub", edgeCluster)
		server.Put(work("Deployment"), work("PersistentVolumeClaim"), work("Namespace"))
		member := New(scope, hub, Spec{Name: "edge", Mode: Push, DeleteWorkloads: deleteWorkloads})
		_, plan, err := converge.ObserveAndCompare(t.Context(), member)
		got := strings.Join(append(plan.StepNames(), converge.FormatFindings(plan.Findings)), "; ")
		if err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestATunnelIsRevokedWhateverIsLeftOfTheMember(t *testing.T) {
	const binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, " +
		"metadata: {name: 'slipway:probe:edge'}}"
	for _, c := range []struct {
		left []string
		want []converge.StepKind
	}{
		{
			[]string{edgeCluster, binding},
			[]converge.StepKind{app.StepDeleteCluster, apply.StepDelete},
		},
		{[]string{binding}, []converge.StepKind{apply.StepDelete}},
		{nil, nil},
	} {
		_, scope := apptest.Start(t, "member")
		server, hub := apptest.Start(t, "hub", c.left...)
		server.Serve(edgeCluster)
		member := New(scope, hub, Spec{Name: "edge", Mode: Tunnel})
		member.hubRef = &karmada.Ref{}
		seen, plan, err := converge.ObserveAndCompare(t.Context(), member)
		assert.NilError(t, err)
		assert.DeepEqual(t, kubetest.StepKinds(plan), c.want)
		assert.Equal(t, mustRevokeTunnel(input{member, seen}), true)
	}
}

func TestDeleteWorkloadsDeletesOnlyKarmadasObjectsWithoutData(t *testing.T) {
	object := func(kind, name, managed string) string {
		return "{apiVersion: v1, kind: " + kind + ", metadata: {namespace: app, name: " + name +
			", labels: {karmada.io/managed: '" + managed + "'}}}"
	}
	kept := map[string]bool{
		object("ConfigMap", "propagated", "true"):       false,
		object("ConfigMap", "theirs", ""):               true,
		object("PersistentVolumeClaim", "data", "true"): true,
	}
	member, scope := apptest.Start(t, "member", account(impersonator, "edge in hub"))
	hubServer, hub := apptest.Start(t, "hub", edgeCluster)
	works := 0
	for manifest := range kept {
		member.Put(manifest)
		works++
		hubServer.Put(fmt.Sprintf("{apiVersion: work.karmada.io/v1alpha1, kind: Work, "+
			"metadata: {namespace: karmada-es-edge, name: w%d}, spec: {workload: {manifests: [%s]}}}", works, manifest))
	}
	system := New(scope, hub, Spec{Name: "edge", Mode: Push, DeleteWorkloads: true})
	seen, err := system.Observe(t.Context())
	assert.NilError(t, err)
	assert.NilError(t, planWorkloads(input{system, seen}).Stages[0][0].Do(t.Context()))
	for manifest, stays := range kept {
		assert.Equal(t, member.Get(manifest) != nil, stays, manifest)
	}
}

func TestAnUnjoinLeavesNoFinalizerOnTheAgentsRole(t *testing.T) {
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, " +
		"metadata: {namespace: karmada-es-edge, name: 'slipway:agent:edge', finalizers: [slipway/unjoin]}}"
	held := []string{fmt.Sprintf(role, "Role"), fmt.Sprintf(role, "RoleBinding")}
	terminating := strings.Replace(edgeCluster, "edge", "edge, deletionTimestamp: '2026-01-01T00:00:00Z'", 1)
	for name, clusters := range map[string][]string{
		"before the Cluster's deletion": {edgeCluster},
		"during it":                     {terminating},
		"after it":                      nil,
	} {
		t.Run("an unjoin interrupted "+name, func(t *testing.T) {
			_, scope := apptest.Start(t, "member")
			server, hub := apptest.Start(t, "hub", slices.Concat(held, clusters)...)
			server.Serve(edgeCluster)
			spec := Spec{Name: "edge", Mode: Pull, WaitLimit: time.Second}
			_, plan, err := converge.ObserveAndCompare(t.Context(), New(scope, hub, spec))
			assert.NilError(t, err)
			// No controller of the stand-in lets a Cluster go whose deletion has begun.
			if err := plan.Stages[0][0].Do(t.Context()); name == "during it" {
				assert.ErrorContains(t, err, "has not let the Cluster go")
			} else {
				assert.NilError(t, err)
			}
			for _, object := range held {
				assert.Check(t, is.Len(server.Get(object).GetFinalizers(), 0))
			}
		})
	}
}
