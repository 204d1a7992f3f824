package remote

import (
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/remote/sshconfig"
)

func TestCheckNamesTheSetting(t *testing.T) {
	newHome(t)
	key, other := newKey(t, "ed25519"), newKey(t, "ecdsa")
	locked := key.locked(t, "secret")
	withCert := func(name, text string) Login {
		return Login{PrivateKey: key.private, CertificatePath: writeHome(t, "~/"+name, text)}
	}
	for name, c := range map[string]struct {
		login   Login
		setting string
	}{
		"nothing set":           {Login{}, ""},
		"CRLF and a BOM":        {Login{PrivateKey: "\ufeff" + strings.ReplaceAll(key.private, "\n", "\r\n")}, ""},
		"no last newline":       {Login{PrivateKey: strings.TrimSpace(key.private)}, ""},
		"an indented key":       {Login{PrivateKey: strings.ReplaceAll("\n"+key.private, "\n", "\n  ")}, ""},
		"a tilde":               {Login{PrivateKeyPath: writeHome(t, "~/key", key.private)}, ""},
		"a needless passphrase": {Login{PrivateKey: key.private, Passphrase: "secret"}, ""},
		"a missing file":        {Login{PrivateKeyPath: "~/missing"}, "private_key_path"},
		"a public key":          {Login{PrivateKeyPath: writeHome(t, "~/key.pub", key.public)}, "private_key_path"},
		"a key as the path":     {Login{PrivateKeyPath: key.private}, "private_key_path"},
		"half a key":            {Login{PrivateKey: key.private[:200]}, "private_key"},
		"both key and path":     {Login{PrivateKey: key.private, PrivateKeyPath: "~/key"}, "private_key"},
		"no passphrase":         {Login{PrivateKey: locked}, "passphrase"},
		"a wrong passphrase":    {Login{PrivateKey: locked, Passphrase: "wrong"}, "passphrase"},
		"a port too high":       {Login{Port: 65536}, "port"},
		"a two-line password":   {Login{Password: "a\nb"}, "password"},
		"not a certificate":     {withCert("plain", key.public), "certificate_path"},
		"another's certificate": {withCert("other",
			certify(t, userAuthority(), other, ssh.UserCert, "root", ssh.CertTimeInfinity)), "certificate_path"},
		"expired certificate": {withCert("old", certify(t, userAuthority(), key, ssh.UserCert, "root", 1)),
			"certificate_path"},
	} {
		t.Run(name, func(t *testing.T) {
			err := Profile{Login: c.login}.Check()
			if c.setting == "" {
				assert.NilError(t, err)
				return
			}
			assert.DeepEqual(t, as[*SettingError](t, err).Setting, c.setting)
			if strings.Contains(err.Error(), strings.Split(key.private, "\n")[2]) {
				t.Errorf("the error shows the key: %v", err)
			}
		})
	}
}

func TestCheckNamesTheBastion(t *testing.T) {
	newHome(t)
	err := as[*SettingError](t, Profile{Bastions: []Bastion{{Address: "a"}, {Address: "b", HostKey: "x"}}}.Check())
	assert.DeepEqual(t, err.Setting, "host_key")
	assert.DeepEqual(t, err.Bastion, 2)
}

func TestCheckHostKey(t *testing.T) {
	key := newKey(t, "ed25519")
	for text, valid := range map[string]bool{
		key.public: true, key.public + " root@h1\n": true, key.fingerprint(): true, key.fingerprint() + "=": true,
		"": false, "SHA256:abc": false, "MD5:00:11": false, "ssh-ed25519 AAAA": false, key.private: false,
	} {
		if err := CheckHostKey(text); (err == nil) != valid {
			t.Errorf("CheckHostKey(%q) = %v", text, err)
		}
	}
}

func TestRoute(t *testing.T) {
	newHome(t)
	writeHome(t, "~/.ssh/config", `
Include conf.d/*
Match exec "false"
  User nobody
Host direct
  ProxyJump none
Match host *.inner
  Port = 2200 # a comment
Host * !h2
  User ops
  ProxyJump gate
`)
	writeHome(t, "~/.ssh/conf.d/hosts",
		"Host h1\r\n HostName %h.inner\r\nHost h2\r\n ProxyJump a@direct:1,b@[::1]:2\r\nHost gate\r\n User keeper\r\n")
	admin := Login{User: "admin", Port: 2222}
	for name, c := range map[string]struct {
		profile Profile
		target  Target
		want    string
	}{
		"the config fills everything in": {Profile{}, Target{Address: "h1"}, "keeper@gate:22 ops@h1.inner:2200"},
		"the profile wins over it": {Profile{Login: admin}, Target{Address: "h1"}, "keeper@gate:22 " +
			"admin@h1.inner:2222"},
		"the host wins over the profile": {Profile{Login: admin}, Target{Address: "direct", Port: 7}, "admin@direct:7"},
		"jumps come in order": {Profile{Login: admin}, Target{Address: "h2"}, "a@direct:1 b@[::1]:2 " +
			"admin@h2:2222"},
		"bastions replace ProxyJump": {Profile{Login: admin, Bastions: []Bastion{{Address: "b"}}},
			Target{Address: "::1"}, "keeper@gate:22 admin@b:22 admin@[::1]:2222"},
	} {
		t.Run(name, func(t *testing.T) {
			route, err := c.profile.route(c.target, sshconfig.NewReader())
			assert.NilError(t, err)
			var got []string
			for _, h := range route {
				got = append(got, h.User+"@"+h.Address)
			}
			assert.DeepEqual(t, strings.Join(got, " "), c.want)
		})
	}
}

func TestBastionWithItsOwnKeyGetsNoPassword(t *testing.T) {
	assert.DeepEqual(t, Login{PrivateKey: "own"}.following(Login{User: "ops", Password: "secret"}),
		Login{User: "ops", PrivateKey: "own"})
}
