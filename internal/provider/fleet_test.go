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
		{name: "a name as a fallback", kind: hubResource, to: object{"fallback_addresses": []any{"hub.example.com"}},
			at: "fallback_addresses", text: "is not an IP address"},
		{name: "an unknown program", kind: hubResource, to: object{"components": object{"scheduler": object{}}},
			at: "components.scheduler", text: "karmada-scheduler"},
		{name: "a managed flag", kind: hubResource,
			to: object{"components": object{"etcd": object{"extra_args": object{"data-dir": "/tmp"}}}},
			at: "components.etcd.extra_args.data-dir", text: "--data-dir is managed by Slipway"},
		{name: "a limit that is no quantity", kind: memberResource,
			to: object{"agent": object{"limits": object{"memory": "1 GB"}}},
			at: "agent.limits.memory", text: "is not a quantity"},
		{name: "a restore with no snapshot", kind: hubResource, to: object{"restore": object{"id": "a"}},
			at: "restore.snapshot", text: "restore needs snapshot"},
		{name: "a dashboard's restore with no ID", kind: kuboardResource,
			to: object{"restore": object{"snapshot": "a"}},
			at: "restore.id", text: "restore needs id"},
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
		{
			"settings of an option that is off", hubResource, nil,
			object{"components": object{"karmada-search": object{}}}, "components", "is not turned on",
		},
		{
			"a restore from a claim that has no backups",
			hubResource,
			nil,
			object{
				"restore": object{"id": "a", "snapshot": "a.db", "claim": "other"},
			},
			"restore.claim",
			"karmada-etcd-backup-0",
		},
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
