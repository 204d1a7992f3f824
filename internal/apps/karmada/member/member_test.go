package member

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"k8s.io/client-go/rest"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func TestBlockers(t *testing.T) {
	session := func(uid string) access.Session {
		return access.Session{
			UID: uid,
			API: kube.API{Client: &kube.Client{Config: &rest.Config{Host: "https://" + uid + ".example.com"}}},
		}
	}
	spec := Spec{Name: "edge", Mode: Tunnel}
	registered := func(name, id, endpoint string, notes map[string]string) *cluster {
		c := &cluster{Spec: clusterSpec{ID: id, SyncMode: "Pull", Endpoint: endpoint, ProxyURL: relayURL}}
		c.Name, c.Annotations = name, notes
		return c
	}
	theirs := func(settings string) *cluster {
		annotations := map[string]string{ownerAnnotation: "them", settingsAnnotation: settings}
		return registered("edge", "member", "", annotations)
	}
	for name, c := range map[string]struct {
		intent access.Intent
		seen   Observed
		want   string
	}{
		"a new member": {access.Create, Observed{}, ""},
		"our own unfinished join": {
			access.Create, Observed{own: registered("edge", "member", "", nil), membership: "edge in hub"}, "",
		},
		"one cluster under two names": {
			access.Create, Observed{others: []cluster{*registered("first", "member", "", nil)}},
			"a member already, as first",
		},
		"two clusters under one name": {
			access.Create, Observed{own: registered("edge", "other", "", nil)},
			"another cluster is a member under this name",
		},
		"a member of another Karmada": {
			access.Create, Observed{membership: "edge in elsewhere"}, "is in another Karmada",
		},
		"one that karmadactl has joined there": {
			access.Create, Observed{membership: unknownMembership}, "is in another Karmada",
		},
		"two tunnels to one host": {
			access.Create,
			Observed{others: []cluster{*registered("twin", "other", "https://member.example.com:1", nil)}},
			"twin has member.example.com too",
		},
		"rule 2: the same settings adopt": {access.Create, Observed{own: theirs(spec.digest())}, ""},
		"rule 2: other settings do not": {
			access.Create, Observed{own: theirs("other")}, "belongs to another resource",
		},
		"rule 2: a former owner repairs none": {
			access.Repair, Observed{own: theirs(spec.digest())}, "has been adopted",
		},
	} {
		c.seen.member, c.seen.hub = session("member"), session("hub")
		got := converge.FormatFindings(
			New(access.Scope{Owner: "us", Intent: c.intent}, access.Scope{}, spec).blockers(c.seen),
		)
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNamesAndLabelsThatLookLikeOtherTypesStayText(t *testing.T) {
	member := New(access.Scope{}, access.Scope{},
		Spec{Name: "123", Mode: Pull, Region: "no", Labels: map[string]string{"on": "1.10"}})
	objects, err := member.render(t.Context(), "registration", Observed{}, tokens{}, extras{})
	assert.NilError(t, err)
	got := kube.As[cluster](objects[len(objects)-1].Object)
	if got.Name != "123" || got.Spec.Region != "no" || got.Labels["on"] != "1.10" {
		t.Errorf("got %+v", got)
	}
}

func TestABrokenPathIsOneStep(t *testing.T) {
	session := access.Session{API: kube.API{Client: &kube.Client{Config: &rest.Config{Host: "https://example.com"}}}}
	missing := apply.ObservedGroup{Differences: []apply.Difference{{Wanted: karmada.NamedSecret("a", "b")}}}
	for name, c := range map[string]struct {
		intent   access.Intent
		accounts apply.ObservedGroup
		findings []converge.FindingKind
		step     string
	}{
		"a repair tries the remedies": {
			access.Repair, apply.ObservedGroup{}, []converge.FindingKind{FindingBrokenPath},
			"reach it through the proxy",
		},
		"a create waits first": {
			access.Create, apply.ObservedGroup{}, []converge.FindingKind{FindingBrokenPath},
			"reach it through the proxy",
		},
		"an apply repairs other drift first": {
			access.Repair, missing, []converge.FindingKind{apply.FindingMissing}, "write ",
		},
		"a refresh names both": {
			access.Refresh, missing, []converge.FindingKind{apply.FindingMissing, FindingBrokenPath}, "write ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			// A member in pull mode has no proxy-agent.
			broken := &hop{text: "broken", remedies: []remedy{restartProxyAgent, restartAgent, newToken}}
			seen := Observed{member: session, hub: session, accounts: c.accounts, pathObserved: true, broken: broken}
			member := New(access.Scope{Intent: c.intent}, access.Scope{}, Spec{Mode: Pull})
			assert.Equal(t, member.ladder(seen).Remedies(broken)[0].Name, "restart karmada-agent")
			plan := member.Compare(seen)
			assert.DeepEqual(t, kubetest.FindingKinds(plan), c.findings)
			assert.DeepEqual(t, plan.StepNames(), []string{": " + c.step})
		})
	}
}
