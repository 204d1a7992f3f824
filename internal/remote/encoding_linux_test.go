package remote

import (
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/remote/sshkey"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

// inEachEncoding runs a test with a function that saves text as Windows does.
func inEachEncoding(t *testing.T, test func(t *testing.T, save func(path, text string) string)) {
	for name, form := range map[string]encoding.Encoding{
		"UTF-8 with a BOM": unicode.UTF8BOM,
		"UTF-16LE":         unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":         unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		t.Run(name, func(t *testing.T) {
			newHome(t)
			test(t, func(path, text string) string {
				encoded, err := form.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
				assert.NilError(t, err)
				return writeHome(t, path, encoded)
			})
		})
	}
}

func TestAPinHoldsInAnyEncoding(t *testing.T) {
	s := startSSHD(t)
	inEachEncoding(t, func(t *testing.T, save func(path, text string) string) {
		save("~/.ssh/known_hosts", s.knownHostsName()+" "+newKey(t, "ed25519").public+"\n")
		_ = refused(t, s.profile(), s.target(), HostKeyChanged)
	})
}

func TestTheUsersPinWinsOverAKeyTrustedOnFirstUse(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	s.connect(t)
	writeHome(t, "~/.ssh/known_hosts", s.knownHostsName()+" "+newKey(t, "ed25519").public)
	_ = refused(t, s.profile(), s.target(), HostKeyChanged)

	pinned := s.target()
	pinned.HostKey = s.hostKeys["ed25519"].public
	connect(t, s.profile(), pinned)
	assert.DeepEqual(t, readFile(t, textfile.Path(ownKnownHosts)), s.knownHostsLine())
}

func TestAFirstKeyIsAddedToAFileInAnyEncoding(t *testing.T) {
	s := startSSHD(t)
	inEachEncoding(t, func(t *testing.T, save func(path, text string) string) {
		other := "other " + newKey(t, "ed25519").public
		profile := s.profile()
		profile.KnownHostsPath = save("~/hosts", other)
		connect(t, profile, s.target())
		text, err := textfile.Read(textfile.Path("~/hosts"))
		assert.NilError(t, err)
		assert.DeepEqual(t, string(text), other+"\n"+s.knownHostsLine())
	})
}

func TestKnownHostsInTwoEncodingsIsRefused(t *testing.T) {
	s := startSSHD(t)
	pin := s.knownHostsName() + " " + newKey(t, "ed25519").public + "\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(pin)
	assert.NilError(t, err)
	for name, content := range map[string]string{
		"UTF-16 after UTF-8": "# hosts\n" + wide,
		"UTF-8 after UTF-16": "\xff\xfe#\x00\n\x00" + pin,
	} {
		t.Run(name, func(t *testing.T) {
			newHome(t)
			writeHome(t, "~/.ssh/known_hosts", content)
			assert.Check(t, is.Contains(refused(t, s.profile(), s.target(), HostKeyUnknown).Next, "save it as UTF-8"))
		})
	}
}

func TestJoinedKnownHostsFilesKeepTheirPins(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	writeHome(t, "~/.ssh/known_hosts", "\ufeff# one\n\ufeff"+s.knownHostsName()+" "+newKey(t, "ed25519").public)
	_ = refused(t, s.profile(), s.target(), HostKeyChanged)
}

func TestTheConfigurationHoldsInAnyEncoding(t *testing.T) {
	s := startSSHD(t)
	inEachEncoding(t, func(t *testing.T, save func(path, text string) string) {
		save("~/.ssh/config", "Include strict\n")
		save("~/.ssh/strict", "StrictHostKeyChecking yes\n")
		_ = refused(t, s.profile(), s.target(), HostKeyUnknown)
	})
}

func TestKeysAndCertificatesAreReadInAnyEncoding(t *testing.T) {
	s, key := startSSHD(t, "TrustedUserCAKeys /etc/ca.pub"), newKey(t, "ecdsa")
	s.write(t, "etc/ca.pub", sshkey.Format(userAuthority().PublicKey()))
	cert := certify(t, userAuthority(), key, ssh.UserCert, "root", ssh.CertTimeInfinity)
	inEachEncoding(t, func(t *testing.T, save func(path, text string) string) {
		named := Login{User: "root", PrivateKeyPath: save("~/key", key.private), CertificatePath: save("~/cert", cert)}
		connect(t, Profile{Login: named}, s.target())

		save("~/.ssh/id_ed25519", s.key.private)
		connect(t, Profile{Login: Login{User: "root"}}, s.target())
	})
}
