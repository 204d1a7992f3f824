package karmada

import (
	"encoding/json"
	"slices"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
)

func digestOf(t *testing.T, values chart.Values) string {
	t.Helper()
	encoded, err := json.Marshal(values)
	assert.NilError(t, err)
	return chart.Digest(string(encoded))
}

// The origin and the values make a release's settings digest. Another digest upgrades every hub.
func TestTheHubKeepsItsStoredForms(t *testing.T) {
	var digests []string
	for _, st := range append(slices.Clone(servers), inside, controllers) {
		digests = append(digests, digestOf(t, example().values(st, nil)))
	}
	assert.DeepEqual(t, digests, []string{
		"2a6151ba7179f096", "405c5f5a625c9b07", "fc81badc5ce9419e", "99be36f91e818963", "31e95c1be5426b4c",
	})
	assert.Equal(t, Kind, "slipway_karmada")
	assert.Equal(t, access.KarmadaAuthorities+" "+formatNote, "karmada-authorities slipway/format")
	assert.DeepEqual(t, authorityNames, []string{"ca", "etcd-ca", "front-proxy-ca", "tunnel-ca"})
}

func TestAMemberKeepsItsStoredForms(t *testing.T) {
	spec := MemberSpec{
		Name: "edge", Mode: Tunnel, Endpoint: "https://192.0.2.4:6443", KarmadaEndpoint: "https://192.0.2.1:32443",
		Labels: map[string]string{"tier": "edge"}, Provider: "metal", Region: "eu", Zones: []string{"a"},
		Mirror: "mirror.example.com", Version: compat.MustParse("1.18.2"),
		Tunnel: TunnelServer{Address: "192.0.2.1:32091", ProxyURL: "http://127.0.0.1:8089", CA: "ca"},
	}
	member := NewMember(access.Scope{}, access.Scope{}, spec)
	seen := sides{karmada: access.Session{UID: "uid"}}
	assert.Equal(t, spec.digest(), "10c71961bce10f88")
	assert.Equal(t, MemberSpec{Name: "edge", Mode: Push}.digest(), "77a8ea5bfa47ce77")
	assert.Equal(t, digestOf(t, member.agentValues(seen, "kubeconfig", "certificate")), "254bdd3cd1e903f1")
	assert.Equal(t, member.membership(seen), "edge in uid")
	assert.Equal(t, MemberKind, "slipway_karmada_member")
	assert.Equal(t, membershipNote+" "+settingsNote+" "+ownerNote, "slipway/member slipway/settings slipway/owner")
}
