package access

import (
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/rotation"
)

func TestGrant(t *testing.T) {
	const lifetime = 24 * time.Hour
	start := time.Date(2030, time.March, 1, 0, 0, 0, 0, time.UTC)
	ca, err := pki.NewCA("kubernetes", pki.RSA, start.Add(-lifetime))
	assert.NilError(t, err)
	stable := Grant{
		Cluster:  "prod",
		Server:   "https://127.0.0.1:6443",
		User:     "ada",
		Groups:   []string{"slipway:admins"},
		Lifetime: lifetime,
		Stable:   true,
	}
	issue := func(t *testing.T, grant Grant, now time.Time) Kubeconfig {
		t.Helper()
		issued, err := grant.Issue(ca, now)
		assert.NilError(t, err)
		return issued
	}

	t.Run("a stable kubeconfig is the same until half its life", func(t *testing.T) {
		first, half := issue(t, stable, start), start.Add(lifetime/2)
		if issue(t, stable, half.Add(-time.Second).In(time.FixedZone("", 5*3600))).File != first.File {
			t.Error("it changed early")
		}
		if next := issue(t, stable, half); next.Client.Key == first.Client.Key ||
			!next.Expires.Equal(half.Add(lifetime)) {
			t.Errorf("it was not renewed with a new key, and ends at %s", next.Expires)
		}
	})
	t.Run("another user has another key", func(t *testing.T) {
		other := stable
		other.User = "bob"
		if issue(t, other, start).Client.Key == issue(t, stable, start).Client.Key {
			t.Error("they share one")
		}
	})
	t.Run("any other is new each time, with its whole life ahead", func(t *testing.T) {
		fresh, now := stable, start.Add(time.Hour)
		fresh.Stable = false
		if first := issue(t, fresh, now); first.Client.Key == issue(t, fresh, now).Client.Key ||
			!first.Expires.Equal(now.Add(lifetime)) {
			t.Errorf("it repeats, or ends at %s", first.Expires)
		}
	})
	t.Run("the file gives the user those groups and no other", func(t *testing.T) {
		client, err := Target{KubeconfigPath: inHome(t, issue(t, stable, start).File)}.Connect(t.Context(), nil)
		assert.NilError(t, err)
		cert, err := pki.ParseCert(string(client.Config.CertData))
		assert.NilError(t, err)
		if cert.Subject.CommonName != stable.User || !slices.Equal(cert.Subject.Organization, stable.Groups) {
			t.Errorf("the certificate is for %s", cert.Subject)
		}
		if client.Config.Host != stable.Server || string(client.Config.CAData) != ca.Cert {
			t.Errorf("it leads to %s, or trusts another CA", client.Config.Host)
		}
	})
}

func TestAClusterLagsUntilItHasTheKeysOfTheDeclaredPhase(t *testing.T) {
	newCA := func(made time.Time) string {
		ca, err := pki.NewCA("any", pki.ECDSA, made)
		assert.NilError(t, err)
		return ca.Cert
	}
	old, fresh := newCA(time.Now().Add(-time.Minute)), newCA(time.Now())
	for bundle, want := range map[string][3]bool{
		old: {false, true, true}, old + fresh: {false, false, true}, fresh + old: {false, false, false},
	} {
		for i, stage := range []string{"", "a/trust", "a/switch"} {
			assert.Equal(t, lags(bundle, rotation.PhaseOfStage(stage)), want[i], stage)
		}
	}
}
