package hardening

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
)

type flags = map[string]string

func settingsFor(version string, user flags, files ...staticpod.File) Settings {
	return For(compat.MustParse(version), kubeadm.Args{kubeadm.APIServer: user}, files)
}

func (s Settings) authentication(t *testing.T) staticpod.File {
	t.Helper()
	file, found := s.Files.At(s.Args[kubeadm.APIServer][authenticationFlag])
	assert.Assert(t, found, "the flag names no file")
	return file
}

func TestAnonymousRequestsAreLimitedWhereTheVersionAllows(t *testing.T) {
	assert.Equal(t, settingsFor("1.31.9", nil).Args[kubeadm.APIServer][authenticationFlag], "")
	assert.Check(t, is.Contains(settingsFor("1.32.0", nil).authentication(t).Content, "config.k8s.io/v1beta1\n"))
	assert.Check(t, is.Contains(settingsFor("1.34.3", nil).authentication(t).Content, "config.k8s.io/v1\n"))
}

func TestOIDCFlagsMoveIntoTheFileAndGiveTheSameNames(t *testing.T) {
	const issuer = "https://login.example"
	for _, c := range []struct{ claim, prefix, wanted string }{
		{"", "", "claim: sub\n      prefix: " + issuer + "#\n"},
		{"email", "", "claim: email\n      prefix: \"\"\n"},
		{"name", "-", "claim: name\n      prefix: \"\"\n"},
		{"", "oidc:", "claim: sub\n      prefix: 'oidc:'\n"},
	} {
		user := flags{
			"oidc-issuer-url": issuer, "oidc-client-id": "k", "oidc-username-claim": c.claim, "v": "2",
			"oidc-username-prefix": c.prefix, "oidc-required-claim": "hd=a=b",
			"oidc-ca-file": "/etc/kubernetes/files/ca",
		}
		s := settingsFor("1.34.3", user, staticpod.File{Name: "ca", Content: "PEM", Unread: true})
		file := s.authentication(t)
		parts := []string{c.wanted, "certificateAuthority: PEM\n", "requiredValue: a=b\n", "path: /readyz"}
		for _, part := range parts {
			assert.Check(t, is.Contains(file.Content, part))
		}
		assert.Check(t, file.Unread, "a refresh cannot judge a file whose source it lacks")
		assert.DeepEqual(t, s.UserArgs[kubeadm.APIServer], flags{"v": "2"})
		assert.Equal(t, user["oidc-issuer-url"], issuer, "the caller's flags")
	}
}

func TestTheUsersOwnFileIsExtendedOrElseKept(t *testing.T) {
	copyOf := func(content string) string {
		user := flags{authenticationFlag: "/etc/kubernetes/files/mine"}
		return settingsFor("1.34.3", user, staticpod.File{Name: "mine", Content: content}).authentication(t).Content
	}
	extended := configdiff.YAML(copyOf("kind: AuthenticationConfiguration\n"))
	assert.Equal(t, extended["kind"]+" "+extended["anonymous.enabled"], "AuthenticationConfiguration true")
	for _, content := range []string{"anonymous: {enabled: true}\n", "a: 1\na: 2\n", "not: [yaml", ""} {
		assert.Equal(t, copyOf(content), content)
	}
}

func TestFlagsThatTheFileCannotStandForStayAsTheyAre(t *testing.T) {
	for _, user := range []flags{
		{"oidc-issuer-url": "https://a", "oidc-ca-file": "/etc/ssl/certs/ca.pem"},
		{"oidc-issuer-url": "https://a", "oidc-signing-algs": "ES256"},
		{authenticationFlag: "/etc/ssl/certs/mine.yaml"},
	} {
		s := settingsFor("1.34.3", user)
		assert.Check(t, s.Gap != "")
		assert.DeepEqual(t, s.UserArgs[kubeadm.APIServer], user)
		assert.Equal(t, s.Args[kubeadm.APIServer][authenticationFlag], "")
	}
}

func TestTheUsersOwnAuditLogIsNeverPrunedBySlipwaysFlags(t *testing.T) {
	s := settingsFor("1.30.0", flags{"audit-log-path": "/var/log/kubernetes/mine.log", "audit-policy-file": "/a"})
	assert.DeepEqual(t, s.Args[kubeadm.APIServer],
		flags{"profiling": "false", "service-account-extend-token-expiration": "false"})
	assert.Check(t, is.Len(s.Files, 0))
}
