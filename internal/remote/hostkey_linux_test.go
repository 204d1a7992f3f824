package remote

import (
	"fmt"
	"strings"
	"testing"

	xknownhosts "golang.org/x/crypto/ssh/knownhosts"
	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/remote/sshkey"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

const ownKnownHosts = "~/slipway/known_hosts"

func TestFirstKeyIsRecordedBeforeLogin(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	users := writeHome(t, "~/.ssh/known_hosts", "# untouched")
	profile := s.profile()
	profile.User = "nobody"
	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			_, err := newPool(t, profile).Connect(t.Context(), s.target())
			return err
		})
	}
	_ = failedWith(t, group.Wait(), LoginRefused)
	assert.DeepEqual(t, readFile(t, textfile.Path(ownKnownHosts)),
		s.knownHostsName()+" "+s.hostKeys["ed25519"].public+"\n")
	assert.DeepEqual(t, readFile(t, textfile.Path(users)), "# untouched")
}

func TestChangedKeyIsRefusedUntilPinned(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	old, current := newKey(t, "ed25519"), s.hostKeys["ed25519"]
	writeHome(t, ownKnownHosts, s.knownHostsName()+" "+old.public)
	for _, state := range []string{"", old.public} {
		target := s.target()
		target.KnownKey = state
		failure := refused(t, s.profile(), target, HostKeyChanged)
		assert.DeepEqual(t, failure.Summary(), "host key changed from "+old.fingerprint()+" to "+current.fingerprint())
		assert.Check(t, is.Contains(failure.Next, fmt.Sprintf("host_key = %q", current.public)))
	}
	assert.DeepEqual(t, s.logged(t, "publickey"), 0)

	target := s.target()
	target.HostKey, target.KnownKey = current.public, old.public
	connect(t, s.profile(), target)
	assert.DeepEqual(t, s.connect(t).HostKey(), current.public)
}

func TestEveryTypeOfKeyIsNegotiated(t *testing.T) {
	s := startSSHD(t)
	profile := s.profile()
	profile.StrictHostKeys = true
	for kind, key := range s.hostKeys {
		t.Run(kind, func(t *testing.T) {
			newHome(t)
			pool := newPool(t, profile)
			for _, target := range []Target{{HostKey: key.fingerprint()}, {HostKey: key.public},
				{KnownKey: key.public}} {
				target.Address, target.Port = "127.0.0.1", s.port
				assert.DeepEqual(t, connect(t, profile, target).HostKey(), key.public)
			}
			writeHome(t, "~/.ssh/known_hosts",
				"a damaged line\n"+xknownhosts.HashHostname(s.knownHostsName())+" "+key.public+"\n")
			conn, err := pool.Connect(t.Context(), s.target())
			assert.NilError(t, err)
			assert.DeepEqual(t, conn.HostKey(), key.public)
		})
	}
}

func TestEachCallerOfASharedConnectionIsChecked(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	pool := newPool(t, s.profile())
	pinned := func(key string) (*Conn, error) {
		target := s.target()
		target.HostKey = key
		return pool.Connect(t.Context(), target)
	}
	_, err := pinned(newKey(t, "ed25519").fingerprint())
	assert.Check(t,
		is.Contains(failedWith(t, err, HostKeyChanged).Summary(), "to "+s.hostKeys["ed25519"].fingerprint()))
	for _, key := range []string{"", s.hostKeys["ed25519"].public} {
		_, err = pinned(key)
		assert.NilError(t, err)
	}
	s.wantLogged(t, "Accepted publickey", 1)
	_, err = pinned(newKey(t, "ed25519").public)
	_ = failedWith(t, err, HostKeyChanged)
	conn, err := pinned(s.hostKeys["rsa"].public)
	assert.NilError(t, err)
	assert.DeepEqual(t, conn.HostKey(), s.hostKeys["rsa"].public)
}

func TestKnownHostsPath(t *testing.T) {
	newHome(t)
	s := startSSHD(t, "HostCertificate /etc/host-cert.pub")
	key := s.hostKeys["ed25519"].public
	profile := s.profile()
	profile.StrictHostKeys, profile.KnownHostsPath = true, "~/hosts"
	writeHome(t, "~/.ssh/known_hosts", s.knownHostsName()+" "+key)
	assert.Check(t, is.Contains(refused(t, profile, s.target(), HostKeyUnknown).Next, key))

	writeHome(t, "~/hosts",
		strings.Join([]string{"@cert-authority", s.knownHostsName(), sshkey.Format(hostAuthority().PublicKey())}, " "))
	assert.DeepEqual(t, connect(t, profile, s.target()).HostKey(), key)

	profile.StrictHostKeys = false
	writeHome(t, "~/hosts", "@revoked * "+key)
	assert.Check(t, is.Contains(refused(t, profile, s.target(), HostKeyChanged).Summary(), "revoked"))

	profile.KnownHostsPath = "~/hosts/under-a-file"
	assert.Check(t, is.Contains(refused(t, profile, s.target(), HostKeyUnknown).Next, "known_hosts_path"))
}
