package remote

import (
	"net"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/remote/sshkey"
)

func startAgent(t *testing.T, keys ...testKey) {
	t.Helper()
	keyring := agent.NewKeyring()
	for _, key := range keys {
		assert.NilError(t, keyring.Add(agent.AddedKey{PrivateKey: key.raw}))
	}
	socket := filepath.Join(t.TempDir(), "s")
	l, err := net.Listen("unix", socket)
	assert.NilError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	t.Setenv("SSH_AUTH_SOCK", socket)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() { _ = agent.ServeAgent(keyring, conn); _ = conn.Close() }()
		}
	}()
}

func TestLogin(t *testing.T) {
	s := startSSHD(t, "TrustedUserCAKeys /etc/ca.pub")
	rsa, signed := newKey(t, "rsa"), newKey(t, "ecdsa")
	s.write(t, "etc/ca.pub", sshkey.Format(userAuthority().PublicKey()))
	s.write(t, "etc/authorized_keys", s.key.public+"\n"+rsa.public+"\n")
	cert := certify(t, userAuthority(), signed, ssh.UserCert, "root", ssh.CertTimeInfinity)
	var strangers []testKey
	for range 10 {
		strangers = append(strangers, newKey(t, "ed25519"))
	}

	for name, setUp := range map[string]func(*testing.T) Login{
		"RSA key":    func(*testing.T) Login { return Login{PrivateKey: rsa.private} },
		"passphrase": func(t *testing.T) Login { return Login{PrivateKey: s.key.locked(t, "x"), Passphrase: "x"} },
		"agent":      func(t *testing.T) Login { startAgent(t, strangers[0], rsa); return Login{} },
		"default key file": func(t *testing.T) Login {
			writeHome(t, "~/.ssh/id_ed25519", s.key.private)
			return Login{}
		},
		"certificate": func(t *testing.T) Login {
			return Login{PrivateKey: signed.private, CertificatePath: writeHome(t, "~/cert", cert)}
		},
		"certificate beside its key": func(t *testing.T) Login {
			writeHome(t, "~/key-cert.pub", cert)
			return Login{PrivateKeyPath: writeHome(t, "~/key", signed.private)}
		},
		"certificate of an agent key": func(t *testing.T) Login {
			startAgent(t, signed)
			return Login{CertificatePath: writeHome(t, "~/cert", cert)}
		},
		"password with a full agent": func(t *testing.T) Login {
			startAgent(t, strangers...)
			return Login{Password: password}
		},
		"IdentityFile in a full agent": func(t *testing.T) Login {
			startAgent(t, append(strangers, s.key)...)
			writeHome(t, "~/my key.pub", s.key.public)
			writeHome(t, "~/.ssh/config", `IdentityFile "%d/my key"`)
			return Login{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			newHome(t)
			profile := s.profile()
			profile.Login = setUp(t)
			profile.User = "root"
			assert.NilError(t, profile.Check())
			assert.DeepEqual(t, run(t, connect(t, profile, s.target()), "id -u"), "0\n")
		})
	}
}

func TestKeyboardInteractive(t *testing.T) {
	newHome(t)
	s := startSSHD(t, "KbdInteractiveAuthentication yes", "PasswordAuthentication no")
	profile := s.profile()
	profile.Login = Login{User: "root", Password: password}
	connect(t, profile, s.target())
	profile.Password = "wrong"
	_ = refused(t, profile, s.target(), LoginRefused)
}

func TestWrongPasswordIsTriedOnce(t *testing.T) {
	newHome(t)
	s := startSSHD(t, "KbdInteractiveAuthentication yes")
	profile := s.profile()
	profile.Login = Login{User: "root", Password: "wrong"}
	pool := newPool(t, profile)
	for range 3 {
		_, err := pool.Connect(t.Context(), s.target())
		assert.Check(t, is.Contains(failedWith(t, err, LoginRefused).Error(), "user root offered a password"))
	}
	s.wantLogged(t, "Failed password", 1)
	assert.DeepEqual(t, s.logged(t, "keyboard-interactive"), 0)
}
