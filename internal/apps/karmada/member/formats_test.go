package member

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

func TestAMemberKeepsItsStoredForms(t *testing.T) {
	spec := Spec{
		Name: "edge", Mode: Tunnel, Endpoint: "https://192.0.2.4:6443", KarmadaEndpoint: "https://192.0.2.1:32443",
		Labels: map[string]string{"tier": "edge"}, Provider: "metal", Region: "eu", Zones: []string{"a"},
		Mirror: "mirror.example.com", Version: compat.MustParse("1.18.2"),
		Tunnel: TunnelServer{Address: "192.0.2.1:32091", ProxyURL: "http://127.0.0.1:8089", CA: "ca"},
	}
	member := New(access.Scope{}, access.Scope{}, spec)
	seen := Observed{hub: access.Session{UID: "uid"}}
	assert.Equal(t, spec.digest(), "10c71961bce10f88")
	assert.Equal(t, Spec{Name: "edge", Mode: Push}.digest(), "77a8ea5bfa47ce77")
	assert.Equal(t, apptest.Digest(t, member.agentValues(seen, "kubeconfig", "certificate")), "254bdd3cd1e903f1")
	assert.Equal(t, member.membership(seen), "edge in uid")
	assert.Equal(t, Kind, "slipway_karmada_member")
	assert.Equal(t, membershipAnnotation+" "+settingsAnnotation+" "+ownerAnnotation, "slipway/member "+
		"slipway/settings slipway/owner")
}

func TestAChangeToTheAgentsRaisesTheRevision(t *testing.T) {
	// The other templates are in no release, and are compared with the live objects.
	apptest.CheckRevision(t, chartRevision, []string{"b651b3f8f169842f"}, chartFiles,
		"chart/templates/agents.yaml", "chart/templates/_helpers.tpl")
	apptest.CheckRevision(t, estimatorRevision, []string{"9f194b0a6939de14"}, chartFiles,
		"chart/templates/estimator.yaml", "chart/templates/_helpers.tpl")
}
