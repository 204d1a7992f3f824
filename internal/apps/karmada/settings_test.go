package karmada_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func TestWhichAddressesTheAgentsTry(t *testing.T) {
	three := &cluster.Ref{Servers: []host.Spec{
		{Address: "192.0.2.1", InternalAddress: "10.0.0.1"},
		{Address: "192.0.2.2", InternalAddress: "10.0.0.2"},
		{Address: "c.example.com", InternalAddress: "10.0.0.3"},
	}}
	for name, c := range map[string]struct {
		hub   karmada.Ref
		outer *cluster.Ref
		want  string
	}{
		"one replica": {karmada.Ref{Address: "192.0.2.2"}, three, ""},
		"a server's address": {
			karmada.Ref{Address: "192.0.2.2", Replicas: 2}, three, "192.0.2.2 192.0.2.1 10.0.0.3",
		},
		"an internal address":     {karmada.Ref{Address: "10.0.0.2", Replicas: 2}, three, "10.0.0.2 10.0.0.1 10.0.0.3"},
		"a name":                  {karmada.Ref{Address: "hub.example.com", Replicas: 2}, three, ""},
		"a cluster by kubeconfig": {karmada.Ref{Address: "192.0.2.2", Replicas: 2}, nil, ""},
		"the user's own": {
			karmada.Ref{Address: "192.0.2.2", FallbackAddresses: []string{"192.0.2.9", "192.0.2.2"}}, three,
			"192.0.2.2 192.0.2.9",
		},
		"an empty list": {karmada.Ref{Address: "192.0.2.2", Replicas: 2, FallbackAddresses: []string{}}, three, ""},
	} {
		assert.Equal(t, strings.Join(c.hub.AgentAddresses(c.outer), " "), c.want, name)
	}
}

func TestFlagsAreInOrderAndStayText(t *testing.T) {
	tuning := karmada.Tuning{
		Flags:        map[string]string{"v": "4", "a": "$(POD) $$"},
		FeatureGates: map[string]bool{"B": false, "A": true},
	}
	assert.DeepEqual(t, tuning.Values().Args, []string{"--a=$$(POD) $$$$", "--v=4", "--feature-gates=A=true,B=false"})
}

func TestPullSecretsAreMergedOrNamed(t *testing.T) {
	secret := func(name, kind, content string) string {
		const object = "{apiVersion: v1, kind: Secret, metadata: {namespace: hub, name: %s}, type: %s, " +
			"data: {.dockerconfigjson: %s}}"
		return fmt.Sprintf(object, name, kind, base64.StdEncoding.EncodeToString([]byte(content)))
	}
	const right = "kubernetes.io/dockerconfigjson"
	server := kubetest.Start(t, secret("first", right, `{"auths": {"a": 1}}`),
		secret("second", right, `{"auths": {"a": 2, "b": 3}}`), secret("opaque", "Opaque", "{}"))
	read := func(names ...string) (string, error) {
		return karmada.Ref{Namespace: "hub", PullSecrets: names}.ReadPullSecrets(t.Context(), server.API().Client)
	}
	merged, err := read("first", "second")
	assert.NilError(t, err)
	assert.Equal(t, merged, `{"auths":{"a":1,"b":3}}`)
	_, err = read("first", "missing")
	assert.ErrorContains(t, err, "hub/missing does not exist")
	_, err = read("opaque")
	assert.ErrorContains(t, err, "is not of the type")
	server.Fail("GET /api/v1/namespaces/hub/secrets/first", http.StatusInternalServerError)
	_, err = read("first")
	assert.ErrorContains(t, err, "cannot be read")
}
