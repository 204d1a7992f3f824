package kubecube

import (
	"testing"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func start(t *testing.T, uid string, objects ...string) (*kubetest.Server, access.Scope) {
	t.Helper()
	server := kubetest.Start(
		t,
		append(objects, "{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, uid: "+uid+"}}")...)
	return server, access.Scope{
		Target: access.Target{KubeconfigPath: server.Kubeconfig},
		UID:    uid,
		Owner:  "us",
		Intent: access.Delete,
	}
}

func binding(account string) string {
	return "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: 'slipway:" + account + "'}}"
}

func accountOf(pivot string) string {
	return New(access.Scope{}, &access.Scope{UID: pivot}, Spec{}).accountForPivot(sides{})
}

func TestWhatAMemberThatLeavesDeletes(t *testing.T) {
	const registered = "{apiVersion: cluster.kubecube.io/v1, kind: Cluster, metadata: {name: edge}}"
	for holder, deregistered := range map[string]bool{"member": true, "another": false} {
		local := map[string]bool{
			binding(accountOf("pivot")):   true,
			binding(accountPrefix):        true,
			binding(accountOf("another")): false,
		}
		member, site := start(t, "member")
		for object := range local {
			member.Put(object)
		}
		login := "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: kubecube-system, name: warden-edge, " +
			"annotations: {slipway/cluster: " + holder + "}}}"
		pivot, pivotSite := start(t, "pivot", registered, login)
		if _, _, err := converge.Run(
			t.Context(),
			New(site, &pivotSite, Spec{Name: "edge", WaitLimit: time.Minute}),
			converge.Options{},
		); err != nil {
			t.Fatal(err)
		}
		for object, want := range local {
			if deleted := member.Get(object) == nil; deleted != want {
				t.Errorf("%s: deleted is %t", object, deleted)
			}
		}
		for _, object := range []string{registered, login} {
			if deleted := pivot.Get(object) == nil; deleted != deregistered {
				t.Errorf("with the name held by %s, %s: deleted is %t", holder, object, deleted)
			}
		}
	}
}

func TestAnAccountUnderTheBarePrefixStaysInUse(t *testing.T) {
	for bound, want := range map[string]string{accountPrefix: accountPrefix, "other": accountOf("pivot")} {
		_, site := start(t, "member", binding(bound))
		got, err := New(
			site,
			&access.Scope{UID: "pivot"},
			Spec{},
		).localAccountName(t.Context(), sides{local: site.Open(t.Context())})
		if err != nil || got != want {
			t.Errorf("with %s bound: got %q, %v", bound, got, err)
		}
	}
}
