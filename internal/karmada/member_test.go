package karmada

import (
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

func TestObstacles(t *testing.T) {
	visit := func(uid string) access.Session {
		return access.Session{
			UID:    uid,
			Client: &kube.Client{Config: &rest.Config{Host: "https://" + uid + ".example.com"}},
		}
	}
	spec := MemberSpec{Name: "edge", Mode: Tunnel}
	registered := func(name, id, endpoint string, notes map[string]string) *cluster {
		c := &cluster{Spec: clusterSpec{ID: id, SyncMode: "Pull", Endpoint: endpoint, ProxyURL: relayURL}}
		c.Name, c.Annotations = name, notes
		return c
	}
	theirs := func(settings string) *cluster {
		return registered("edge", "member", "", map[string]string{ownerNote: "them", settingsNote: settings})
	}
	for name, c := range map[string]struct {
		intent access.Intent
		sides  sides
		want   string
	}{
		"a new member":                         {access.Create, sides{}, ""},
		"our own unfinished join":              {access.Create, sides{own: registered("edge", "member", "", nil), claim: "edge in hub"}, ""},
		"one cluster under two names":          {access.Create, sides{others: []cluster{*registered("first", "member", "", nil)}}, "a member already, as first"},
		"two clusters under one name":          {access.Create, sides{own: registered("edge", "other", "", nil)}, "another cluster is a member under this name"},
		"a member of another Karmada":          {access.Create, sides{claim: "edge in elsewhere"}, "is in another Karmada"},
		"one that karmadactl has joined there": {access.Create, sides{claim: unknownClaim}, "is in another Karmada"},
		"two tunnels to one host":              {access.Create, sides{others: []cluster{*registered("twin", "other", "https://member.example.com:1", nil)}}, "twin has member.example.com too"},
		"rule 2: the same settings adopt":      {access.Create, sides{own: theirs(spec.digest())}, ""},
		"rule 2: other settings do not":        {access.Create, sides{own: theirs("other")}, "belongs to another resource"},
		"rule 2: a former owner repairs none":  {access.Repair, sides{own: theirs(spec.digest())}, "has been adopted"},
	} {
		c.sides.member, c.sides.karmada = visit("member"), visit("hub")
		got := converge.FormatFindings(
			NewMember(access.Scope{Owner: "us", Intent: c.intent}, access.Scope{}, spec).obstacles(c.sides),
		)
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNamesAndLabelsThatLookLikeOtherTypesStayText(t *testing.T) {
	member := NewMember(
		access.Scope{},
		access.Scope{},
		MemberSpec{Name: "123", Mode: Pull, Region: "no", Labels: map[string]string{"on": "1.10"}},
	)
	objects, err := member.render("registration", sides{}, memberSecrets{})
	if err != nil {
		t.Fatal(err)
	}
	got := kube.As[cluster](objects[len(objects)-1].Object)
	if got.Name != "123" || got.Spec.Region != "no" || got.Labels["on"] != "1.10" {
		t.Errorf("got %+v", got)
	}
}
