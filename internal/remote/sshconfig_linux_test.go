package remote

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/remote/sshconfig"
	"github.com/slipway/terraform-provider-slipway/internal/remote/sshkey"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

// writeConfig writes ~/.ssh/config.
func writeConfig(t *testing.T, format string, args ...any) {
	t.Helper()
	writeHome(t, "~/.ssh/config", fmt.Sprintf(format, args...))
}

// countingTarget is a port that hangs up on whoever dials it.
func countingTarget(t *testing.T) (Target, *atomic.Int32) {
	dials := new(atomic.Int32)
	listener := serve(t, func(net.Conn) { dials.Add(1) })
	return Target{Address: "127.0.0.1", Port: portOf(listener)}, dials
}

func (s *sshd) passwordProfile() Profile {
	profile := s.profile()
	profile.Login = Login{User: "root", Password: password}
	return profile
}

func TestStrictHostKeyCheckingKeepsThePasswordFromAnUnknownServer(t *testing.T) {
	s := startSSHD(t)
	for name, config := range map[string]string{
		"at the top":        "StrictHostKeyChecking yes",
		"spelt true":        "stricthostkeychecking=TRUE",
		"set to ask":        "StrictHostKeyChecking ask",
		"in an Include":     "Include strict",
		"under Match user":  "Match user root\nStrictHostKeyChecking yes",
		"under Match exec":  "Match exec \"test %h = 127.0.0.1\"\nStrictHostKeyChecking yes",
		"under Match final": "Match final all\nStrictHostKeyChecking yes",
		"under a negation":  "Match !host example.com\nStrictHostKeyChecking yes",
	} {
		t.Run(name, func(t *testing.T) {
			newHome(t)
			writeHome(t, "~/.ssh/strict", "StrictHostKeyChecking yes")
			writeConfig(t, "%s", config)
			// A key that was trusted on first use is not one that the user has checked.
			writeHome(t, ownKnownHosts, s.knownHostsLine())
			failure := refused(t, s.passwordProfile(), s.target(), HostKeyUnknown)
			assert.Check(t, is.Contains(failure.Next, "~/.ssh/"))
			assert.DeepEqual(t, s.logged(t, "password"), 0)

			writeHome(t, "~/.ssh/known_hosts", s.knownHostsLine())
			s.connect(t)
		})
	}
}

func (s *sshd) knownHostsLine() string {
	return s.knownHostsName() + " " + s.hostKeys["ed25519"].public + "\n"
}

func TestLoosenedCheckingStillRefusesAChangedKey(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	writeConfig(t, "StrictHostKeyChecking no")
	s.connect(t)
	writeHome(t, ownKnownHosts, s.knownHostsName()+" "+newKey(t, "ed25519").public)
	_ = refused(t, s.profile(), s.target(), HostKeyChanged)
}

func TestEverySourceOfHostKeysIsRead(t *testing.T) {
	s := startSSHD(t)
	for _, c := range []struct{ config, file, name string }{
		{`UserKnownHostsFile ~/none "%d/my hosts"`, "~/my hosts", s.knownHostsName()},
		{"UserKnownHostsFile ${HOME}/%r.hosts", "~/root.hosts", s.knownHostsName()},
		{"GlobalKnownHostsFile ~/global", "~/global", s.knownHostsName()},
		{"", "~/.ssh/known_hosts2", s.knownHostsName()},
		{"HostKeyAlias Node-1", "~/.ssh/known_hosts", "node-1"},
		{"HostKeyAlias node-1", "~/.ssh/known_hosts", "NODE-1"},
		{"HostKeyAlias [node-1]:2222", "~/.ssh/known_hosts", "[node-1]:2222"},
	} {
		t.Run(c.config, func(t *testing.T) {
			newHome(t)
			writeConfig(t, "%s", c.config)
			writeHome(t, c.file, c.name+" "+newKey(t, "ed25519").public+" a comment of several words\n")
			_ = refused(t, s.profile(), s.target(), HostKeyChanged)

			profile := s.profile()
			profile.StrictHostKeys = true
			writeHome(t, c.file, c.name+" "+s.hostKeys["rsa"].public)
			connect(t, profile, s.target())
		})
	}
}

func TestAFirstKeyGoesWhereTheConfigurationSays(t *testing.T) {
	s := startSSHD(t)
	key := s.hostKeys["ed25519"].public
	t.Run("under its alias, in the first file", func(t *testing.T) {
		newHome(t)
		writeConfig(t, "UserKnownHostsFile ~/first ~/second\nHostKeyAlias node-1")
		s.connect(t)
		assert.DeepEqual(t, readFile(t, textfile.Path("~/first")), "node-1 "+key+"\n")
	})
	t.Run("hashed", func(t *testing.T) {
		newHome(t)
		writeConfig(t, "UserKnownHostsFile ~/first\nHashKnownHosts yes")
		s.connect(t)
		s.connect(t)
		assert.DeepEqual(t, strings.Fields(readFile(t, textfile.Path("~/first")))[1:], strings.Fields(key))
		assert.DeepEqual(t, strings.HasPrefix(readFile(t, textfile.Path("~/first")), "|1|"), true)
	})
	for _, file := range []string{"/dev/null", "none"} {
		t.Run("nowhere with "+file, func(t *testing.T) {
			newHome(t)
			writeConfig(t, "UserKnownHostsFile %s", file)
			writeHome(t, "~/.ssh/known_hosts", s.knownHostsName()+" "+newKey(t, "ed25519").public)
			s.connect(t)
			_, err := os.Stat(textfile.Path(ownKnownHosts))
			assert.DeepEqual(t, os.IsNotExist(err), true)
		})
	}
}

func TestAKeyListedWithoutThePortIsAccepted(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	writeConfig(t, "StrictHostKeyChecking yes")
	writeHome(t, "~/.ssh/known_hosts", "127.0.0.1 "+s.hostKeys["ed25519"].public)
	s.connect(t)
}

func TestForbiddenHostKeysAreRefused(t *testing.T) {
	s := startSSHD(t, "HostCertificate /etc/host-cert.pub")
	key := s.hostKeys["ed25519"].public
	authority := sshkey.Format(hostAuthority().PublicKey())
	trustAuthority := "@cert-authority " + s.knownHostsName() + " " + authority + "\n"
	for name, c := range map[string]struct {
		config, knownHosts, pin string
		want                    Failure
	}{
		"by RevokedHostKeys":       {"RevokedHostKeys ~/revoked", "", "", HostKeyChanged},
		"by @revoked, when pinned": {"", "@revoked * " + key, key, HostKeyChanged},
		"by a revoked authority":   {"", trustAuthority + "@revoked * " + authority, "", HostKeyChanged},
		"by RequiredRSASize":       {"RequiredRSASize 3072", "", s.hostKeys["rsa"].public, Forbidden},
		"by HostKeyAlgorithms":     {"HostKeyAlgorithms -ssh-ed25519*", "", key, HostKeyChanged},
		"by CASignatureAlgorithms": {
			"CASignatureAlgorithms rsa-sha2-512\nStrictHostKeyChecking yes", trustAuthority, "", HostKeyUnknown,
		},
	} {
		t.Run(name, func(t *testing.T) {
			newHome(t)
			writeConfig(t, "%s", c.config)
			writeHome(t, "~/revoked", "# stolen\n"+key+" root@old\n")
			writeHome(t, "~/.ssh/known_hosts", c.knownHosts)
			target := s.target()
			target.HostKey = c.pin
			_ = refused(t, s.profile(), target, c.want)
			assert.DeepEqual(t, s.logged(t, "publickey"), 0)
		})
	}
}

func TestAForbiddenPasswordIsNotSent(t *testing.T) {
	s := startSSHD(t, "KbdInteractiveAuthentication yes")
	for _, config := range []string{
		"PasswordAuthentication no",
		"PreferredAuthentications publickey",
		"NumberOfPasswordPrompts 0",
		"PreferredAuthentications publickey,keyboard-interactive\nChallengeResponseAuthentication no",
	} {
		t.Run(config, func(t *testing.T) {
			newHome(t)
			writeConfig(t, "%s", config)
			failure := refused(t, s.passwordProfile(), s.target(), LoginRefused)
			assert.Check(t, is.Contains(failure.Next, "~/.ssh/config line"))
			assert.DeepEqual(t, s.logged(t, "password")+s.logged(t, "keyboard-interactive"), 0)
		})
	}
	t.Run("but by the method that is named", func(t *testing.T) {
		newHome(t)
		writeConfig(t, "PasswordAuthentication no\nKbdInteractiveAuthentication yes")
		connect(t, s.passwordProfile(), s.target())
		s.wantLogged(t, "Accepted keyboard-interactive", 1)
	})
}

func TestAForbiddenKeyIsNotOffered(t *testing.T) {
	s := startSSHD(t)
	rsa := newKey(t, "rsa")
	s.write(t, "etc/authorized_keys", rsa.public)
	profile := s.profile()
	profile.PrivateKey = ""
	for config, offered := range map[string]bool{
		"":                                      true,
		"PubkeyAcceptedAlgorithms rsa-sha2-512": true,
		"PubkeyAcceptedAlgorithms +ssh-dss":     true,
		"IdentityAgent $SSH_AUTH_SOCK":          true,
		"IdentityAgent ${SSH_AUTH_SOCK}":        true,
		"PubkeyAuthentication no":               false,
		"IdentitiesOnly yes":                    false,
		"IdentityAgent none":                    false,
		"IdentityAgent ~/another":               false,
		"PubkeyAcceptedKeyTypes ssh-ed25519":    false,
		"PubkeyAcceptedAlgorithms -*rsa*":       false,
		"RequiredRSASize 3072":                  false,
	} {
		t.Run(config, func(t *testing.T) {
			newHome(t)
			startAgent(t, rsa)
			writeConfig(t, "%s", config)
			if offered {
				connect(t, profile, s.target())
			} else {
				assert.Check(t, is.Contains(refused(t, profile, s.target(), LoginRefused).Error(), "had no key"))
			}
		})
	}
}

func TestCertificateFileIsOffered(t *testing.T) {
	newHome(t)
	s, key := startSSHD(t, "TrustedUserCAKeys /etc/ca.pub"), newKey(t, "ecdsa")
	s.write(t, "etc/ca.pub", sshkey.Format(userAuthority().PublicKey()))
	writeConfig(t, "IdentityFile %s\nCertificateFile %s", writeHome(t, "~/key", key.private),
		writeHome(t, "~/cert", certify(t, userAuthority(), key, ssh.UserCert, "root", ssh.CertTimeInfinity)))
	connect(t, Profile{Login: Login{User: "root"}}, s.target())
}

func TestOnlyAllowedAlgorithmsAreNegotiated(t *testing.T) {
	s := startSSHD(t, "Ciphers aes256-ctr", "MACs hmac-sha2-256", "KexAlgorithms ecdh-sha2-nistp256",
		"HostKeyAlgorithms rsa-sha2-256")
	for config, connects := range map[string]bool{
		"Ciphers aes256-ctr,unheard-of": true,
		"Ciphers ^aes128-ctr":           true,
		"KexAlgorithms -curve*":         true,
		"HostKeyAlgorithms rsa-*":       true,
		"RekeyLimit 1K":                 true,
		"Ciphers -*-ctr":                false,
		"MACs hmac-sha2-512":            false,
		"KexAlgorithms -ecdh-*":         false,
		"HostKeyAlgorithms ssh-ed25519": false,
	} {
		t.Run(config, func(t *testing.T) {
			newHome(t)
			writeConfig(t, "%s", config)
			if connects {
				assert.DeepEqual(t, run(t, s.connect(t), "echo in"), "in\n")
			} else {
				assert.Check(t, is.Contains(refused(t, s.profile(), s.target(), Unreachable).Next, "no common "+
					"algorithm"))
			}
		})
	}
}

func TestTheSocketFollowsTheConfiguration(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	writeConfig(t, "AddressFamily inet6")
	_ = refused(t, s.profile(), s.target(), Unreachable)
	assert.DeepEqual(t, s.logged(t, "Connection from"), 0)

	writeConfig(t, "BindAddress 127.0.0.9")
	s.connect(t)
	s.wantLogged(t, "Connection from 127.0.0.9", 1)
}

func TestWhatCannotBeHonouredIsRefusedBeforeTheFirstPacket(t *testing.T) {
	for config, want := range map[string]string{
		`RefuseConnection "use the new site"`:            "line 1: RefuseConnection says: use the new site",
		"ProxyCommand nc -F %h %p\nProxyUseFdpass yes":   "line 2: ProxyUseFdpass",
		"BindInterface vpn0":                             "BindInterface",
		"BindAddress my.example.com":                     "BindAddress",
		"Ciphers aes256-cbc":                             "Ciphers allows nothing",
		"MACs umac-128@openssh.com":                      "MACs allows nothing",
		"KexAlgorithms sntrup761x25519-sha512":           "KexAlgorithms allows nothing",
		"HostKeyAlgorithms sk-ssh-ed25519@openssh.com":   "HostKeyAlgorithms allows nothing",
		"PreferredAuthentications gssapi-with-mic":       "PreferredAuthentications",
		"RevokedHostKeys ~/missing":                      "RevokedHostKeys",
		"RevokedHostKeys ~/krl":                          "RevokedHostKeys",
		"KnownHostsCommand /bin/false":                   "KnownHostsCommand",
		"ProxyCommand nc %K":                             "%K",
		"StrictHostKeyChecking yse":                      "StrictHostKeyChecking must be",
		"StrictHostKeyChecking":                          "StrictHostKeyChecking has no value",
		"Port ssh2":                                      "Port must be",
		"Host \"other\nStrictHostKeyChecking yes":        "Host has no value, or an open quote",
		"Match version OpenSSH_10*\nProxyJump gate":      "line 1: Match",
		"Match host":                                     "Match",
		"HostKeyAlias *":                                 "HostKeyAlias",
		"UserKnownHostsFile ${NOT_SET_ANYWHERE}/hosts":   "NOT_SET_ANYWHERE",
		"Include config":                                 "Include",
		"U\x00s\x00e\x00r\x00":                           "save it as UTF-8",
		"ProxyJump gate\nHost gate\nRefuseConnection no": "line 3: RefuseConnection",

		"HostName node\nCanonicalizeHostname yes\nCanonicalDomains corp.example": "CanonicalizeHostname",
	} {
		t.Run(config, func(t *testing.T) {
			newHome(t)
			writeConfig(t, "%s", config)
			writeHome(t, "~/krl", "SSHKRL\n\x00\x00\x00\x00\x01")
			target, dials := countingTarget(t)
			assert.Check(t, is.Contains(refused(t, Profile{}, target, Forbidden).Summary(), want))

			// Nor is a bastion on the way dialled.
			if !strings.Contains(config, "Proxy") {
				bastion := Bastion{Address: target.Address, Login: Login{Port: target.Port}}
				_ = refused(t, Profile{Bastions: []Bastion{bastion}}, target, Forbidden)
			}
			assert.Equal(t, int(dials.Load()), 0)
		})
	}
}

func TestSettingsThatForbidNothingHereArePassedOver(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	writeConfig(t, `IgnoreUnknown Vendor*
VendorOption yes
UseKeychain yes
GSSAPIAuthentication yes
ControlMaster auto
ForwardAgent no
Protocol 2
CanonicalizeHostname yes
CanonicalDomains corp.example
Match version OpenSSH_10*
  ServerAliveInterval 5
Host other
  NoSuchKeyword yes
  RefuseConnection no
`)
	s.connect(t)
}

func TestTheSystemsConfigurationCounts(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	writeFile(t, sshconfig.SystemDir+"/ssh_config", "Include ssh_config.d/*.conf", 0o644)
	writeFile(t, sshconfig.SystemDir+"/ssh_config.d/site.conf", "StrictHostKeyChecking yes", 0o644)
	assert.Check(t, is.Contains(refused(t, s.profile(), s.target(), HostKeyUnknown).Next, "site.conf line 1"))

	writeFile(t, sshconfig.SystemDir+"/ssh_known_hosts", s.knownHostsLine(), 0o644)
	s.connect(t)
}
