package provider

import (
	"testing"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

func TestValidateChecksFleets(t *testing.T) {
	ca, err := pki.NewCA("ours", pki.ECDSA, time.Now())
	other, otherErr := pki.NewCA("other", pki.ECDSA, time.Now())
	if err != nil || otherErr != nil {
		t.Fatal(err, otherErr)
	}
	for _, c := range []edit{
		{name: "a CA with no key", kind: hubResource, to: object{"ca": object{"certificate": ca.Cert}}, at: "ca",
			text: "key is missing: Slipway signs"},
		{name: "a CA with another's key", kind: hubResource, to: object{"ca": object{"certificate": ca.Cert,
			"key_wo": other.Key}}, at: "ca", text: "does not match its key"},
		{name: "an old Karmada", kind: hubResource, to: object{"version": "1.10.0"}, at: "version", text: "1.18"},
		{name: "a loopback address", kind: hubResource, to: object{"address": "127.0.0.1"}, at: "address",
			text: "members cannot reach"},
		{name: "a cluster's ref for Karmada", kind: memberResource,
			to: object{"karmada": newTerraform(t).ref(planeResource, nil)}, at: "karmada", text: `"karmada" is needed`},
		{name: "Karmada's ref for a dashboard", kind: kuboardResource,
			to: object{"cluster": anyCluster.with(object{"kind": "karmada"})}, at: "cluster",
			text: `"kubernetes" is needed`},
		{name: "KubeCube's published password", kind: pivotResource, to: object{"admin_password_wo": "admin123"},
			at: "admin_password_wo", text: "published default"},
	} {
		t.Run(c.name+" is an error", func(t *testing.T) {
			tf := newTerraform(t)
			expectError(t, tf.validate(c.kind, tf.example(c.kind).with(c.to)), c.at, c.text)
		})
	}
	t.Run("a CA saved with a byte order mark is fine", func(t *testing.T) {
		tf := newTerraform(t)
		expectNone(t, tf.validate(hubResource, tf.example(hubResource).
			with(object{"ca": object{"certificate": "\ufeff" + ca.Cert, "key_wo": "\ufeff" + ca.Key}})))
	})
}

func TestPlanRefusesChangesToFleets(t *testing.T) {
	pull := object{"mode": "pull", "agent_version": "1.18.2"}
	withoutTunnel := anyCluster.with(object{"kind": "karmada", "settings": object{"karmada_tunnel_port": "0"}})
	expectRefused(t, []edit{
		{
			"a skipped minor of Karmada",
			hubResource,
			nil,
			object{"version": "1.20.0"},
			"version",
			"1.18 -> 1.19 -> 1.20",
		},
		{"other storage", hubResource, nil, object{"etcd_members": 3}, "storage", "cannot change"},
		{"from push to pull", memberResource, nil, pull, "mode", "takes an unjoin"},
		{
			"a tunnel that is off",
			memberResource,
			pull,
			object{"mode": "tunnel", "karmada": withoutTunnel},
			"mode",
			"Set tunnel = true",
		},
		{
			"a tunnel into an existing Karmada",
			memberResource,
			pull,
			object{"mode": "tunnel"},
			"mode",
			"describe it in a tunnel block",
		},
		{
			"an agent of no known version",
			memberResource,
			pull,
			object{"agent_version": nil},
			"agent_version",
			"does not know",
		},
	})
}
