package karmada

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

const edgeCluster = "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: edge}, spec: {id: member}}"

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
		{"those of another Karmada of Slipway's", "edge in elsewhere", "default", []string{impersonator, "karmada-edge"}},
		{"those that karmadactl has made since", "", "default", []string{impersonator, "karmada-edge"}},
		{"an impersonator that another Karmada shares", "edge in hub", "karmada-second", []string{impersonator}},
	} {
		member, site := start(
			t,
			"member",
			account(impersonator, c.claim),
			account("karmada-edge", ""),
			account(c.other, ""),
		)
		karmada, hub := start(t, "hub", edgeCluster)
		spec := MemberSpec{Name: "edge", Mode: Push, WaitLimit: time.Minute}
		if _, _, err := converge.Run(t.Context(), NewMember(site, hub, spec), converge.Options{}); err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		left := slices.DeleteFunc(
			[]string{impersonator, "karmada-edge"},
			func(name string) bool { return member.Get(account(name, "")) == nil },
		)
		if !slices.Equal(left, c.want) || karmada.Get(edgeCluster) != nil {
			t.Errorf("%s: %v are left, want %v; the Cluster is %v", c.name, left, c.want, karmada.Get(edgeCluster))
		}
	}
}

func TestKarmadaLosesItsRightsFirstUnlessWorkloadsAreToGo(t *testing.T) {
	work := func(kind string) string {
		return "{apiVersion: work.karmada.io/v1alpha1, kind: Work, metadata: {namespace: karmada-es-edge, name: " + strings.ToLower(
			kind,
		) +
			"}, spec: {workload: {manifests: [{kind: " + kind + ", metadata: {name: x}}]}}}"
	}
	for deleteWorkloads, want := range map[bool]string{
		false: "edge: delete its accounts; edge: what Karmada has put there stays in the member, and is no longer managed: Deployment x",
		true:  "edge: delete its Cluster; edge: unjoining deletes from the member what Karmada has put there: Deployment x",
	} {
		_, site := start(t, "member", account(impersonator, "edge in hub"))
		_, hub := start(t, "hub", edgeCluster, work("Deployment"), work("PersistentVolumeClaim"), work("Namespace"))
		observed, err := NewMember(
			site,
			hub,
			MemberSpec{Name: "edge", Mode: Push, DeleteWorkloads: deleteWorkloads},
		).Observe(t.Context())
		plan := observed.Plan()
		if got := strings.Join(
			append(plan.StepNames(), converge.FormatFindings(plan.Findings)),
			"; ",
		); err != nil ||
			got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestADestroyNeedsToKnowThatThereAreNoMembers(t *testing.T) {
	for _, c := range []struct {
		request string
		members bool
		want    string
	}{
		{"", false, ""},
		{"", true, "still has the members edge"},
		{"GET /apis/cluster.karmada.io/v1alpha1", false, "cannot tell"},
		{"GET " + clustersPath, false, "cannot tell"},
	} {
		server, site := start(t, "hub")
		server.Serve(edgeCluster)
		if c.members {
			server.Put(edgeCluster)
		}
		server.Fail(c.request, http.StatusServiceUnavailable)
		plan := converge.Plan{Findings: NewHub(site, example()).checkNoMembers(t.Context(), site.Open(t.Context()))}
		if got := converge.FormatFindings(
			plan.WithSeverity(converge.Refusal),
		); !strings.Contains(got, c.want) ||
			c.want == "" && got != "" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestARevokedTunnelNameIsNeverIssuedAgain(t *testing.T) {
	revoked := []string{"other"}
	for _, want := range []string{"edge", "edge:2", "edge:3"} {
		got := tunnelName("edge", revoked)
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		revoked = append(revoked, got)
	}
}
