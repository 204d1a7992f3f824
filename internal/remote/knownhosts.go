package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

// knownHosts says where one hop's key is looked up, and noted.
type knownHosts struct {
	// name is the hop's address, or its HostKeyAlias, with a port.
	name string
	// checked are the user's own files. What they say of a host wins over a key that was trusted on first use.
	checked []string
	// own takes the keys that are trusted on first use. It is "" if there is no place for it.
	own    string
	hashed bool
	// stored is a bastion's key from the Terraform state. It counts where none of the user's own files has one.
	stored string
	// strict names the setting that forbids trust on first use, or is "".
	strict  string
	revoked []ssh.PublicKey
	parsed  *parsed
}

func (p Profile) knownHosts(c *hostConfig, address string) knownHosts {
	k := knownHosts{name: address, parsed: c.parsed, revoked: c.revokedKeys()}
	if d := c.first["hostkeyalias"]; d.isSet() {
		if strings.ContainsAny(d.value(), "*?!,| ") {
			c.refuse(d, "must be one plain name")
		}
		name, port := splitPort(strings.ToLower(d.value()))
		k.name = net.JoinHostPort(name, fmt.Sprint(cmp.Or(port, 22)))
	}
	switch d := c.first["userknownhostsfile"]; {
	case p.KnownHostsPath != "":
		k.own = expandHome(p.KnownHostsPath)
		k.checked = []string{k.own}
	case d.args != nil:
		k.checked = slices.DeleteFunc(c.expandPaths(d, d.args), func(path string) bool { return path == "/dev/null" })
		k.own, k.hashed = append(k.checked, os.DevNull)[0], c.first["hashknownhosts"].is("yes", "true")
	default:
		k.checked = []string{expandHome("~/.ssh/known_hosts"), expandHome("~/.ssh/known_hosts2")}
		if dir, err := os.UserConfigDir(); err == nil {
			k.own = filepath.Join(dir, "slipway", "known_hosts")
		}
	}
	if d := c.first["globalknownhostsfile"]; d.args != nil {
		k.checked = append(k.checked, c.expandPaths(d, d.args)...)
	} else {
		k.checked = append(k.checked, filepath.Join(systemConfigDir, "ssh_known_hosts"))
	}
	// With "ask" the user wants to see a new key first, and Slipway has no way to ask.
	switch d := c.first["stricthostkeychecking"]; {
	case d.is("yes", "true", "ask"):
		k.strict = d.String()
		if !slices.Contains(k.checked, k.own) {
			k.own = os.DevNull // Nobody has checked the keys in it.
		}
	case !d.is("", "no", "false", "off", "accept-new"):
		c.refuse(d, "must be yes, ask, accept-new or no")
	case p.StrictHostKeys:
		k.strict = "strict_host_keys"
	}
	return k
}

func (c *hostConfig) revokedKeys() []ssh.PublicKey {
	d := c.first["revokedhostkeys"]
	if !d.isSet() {
		return nil
	}
	text, err := textfile.Read(c.expandPath(d, d.value()))
	if err != nil {
		c.refuse(d, "must be a text file of public keys: %v", err)
	}
	var keys []ssh.PublicKey
	for line := range strings.Lines(string(text)) {
		if key, err := parsePublicKey([]byte(line)); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// load returns what the user's files know, and then what was trusted on first use.
func (k knownHosts) load() ([]*knownhosts.HostKeyDB, error) {
	checked, err := loadKnownHosts(k.parsed, k.checked...)
	if err != nil || k.own == "" || slices.Contains(k.checked, k.own) {
		return []*knownhosts.HostKeyDB{checked}, err
	}
	own, err := loadKnownHosts(k.parsed, k.own)
	return []*knownhosts.HostKeyDB{checked, own}, err
}

func (k knownHosts) lookUp(db *knownhosts.HostKeyDB, key ssh.PublicKey) error {
	return db.HostKeyCallback()(k.name, &net.TCPAddr{IP: net.IPv4zero}, key)
}

// isRevoked also asks about the authority of a certificate.
func (k knownHosts) isRevoked(dbs []*knownhosts.HostKeyDB, key ssh.PublicKey) bool {
	if cert, ok := key.(*ssh.Certificate); ok {
		return k.isRevoked(dbs, cert.Key) || k.isRevoked(dbs, cert.SignatureKey)
	}
	return slices.ContainsFunc(k.revoked, func(revoked ssh.PublicKey) bool { return sameKey(revoked, key) }) ||
		slices.ContainsFunc(dbs, func(db *knownhosts.HostKeyDB) bool {
			return errors.As(k.lookUp(db, key), new(*xknownhosts.RevokedError))
		})
}

// expected lists the plain keys that the hop may have, from the first source that knows it.
func (k knownHosts) expected(dbs []*knownhosts.HostKeyDB) []ssh.PublicKey {
	stored, err := parsePublicKey([]byte(k.stored))
	for _, db := range dbs {
		var keys []ssh.PublicKey
		for _, known := range slices.DeleteFunc(db.HostKeys(k.name), isAuthority) {
			keys = append(keys, known)
		}
		if keys != nil {
			return keys
		}
		// State comes after the user's files, and before what was trusted on first use.
		if err == nil {
			return []ssh.PublicKey{stored}
		}
	}
	return nil
}

// check returns a *keyError if nothing vouches for key.
func (k knownHosts) check(key ssh.PublicKey) error {
	dbs, err := k.load()
	if err != nil {
		return err
	}
	if k.isRevoked(dbs, key) {
		return &keyError{got: key, revoked: true}
	}
	if _, isCert := key.(*ssh.Certificate); isCert && k.lookUp(dbs[0], key) == nil {
		return nil
	}
	refusal := &keyError{got: key}
	for _, known := range k.expected(dbs) {
		if sameKey(known, plainKey(key)) {
			return nil
		}
		if refusal.want == "" || known.Type() == plainKey(key).Type() {
			refusal.want = fingerprint(known)
		}
	}
	// As with ssh, a key that is listed for the host without a port holds on any port.
	portless := k
	name, _ := splitPort(k.name)
	portless.name = net.JoinHostPort(name, "22")
	if refusal.want == "" && portless.lookUp(dbs[0], key) == nil {
		return nil
	}
	return refusal
}

// trustFirst records key, unless someone has just recorded another for the same host.
func (k knownHosts) trustFirst(key ssh.PublicKey) error {
	return k.appendIf(key, func(refusal *keyError) bool { return refusal.want == "" })
}

// trust records key beside any that the host had before.
func (k knownHosts) trust(key ssh.PublicKey) error {
	return k.appendIf(key, func(*keyError) bool {
		own, err := loadKnownHosts(k.parsed, k.own)
		return err == nil && k.lookUp(own, plainKey(key)) != nil
	})
}

// appendIf looks again under a lock, which other runs of Terraform take too.
func (k knownHosts) appendIf(key ssh.PublicKey, overrule func(*keyError) bool) error {
	switch k.own {
	case "":
		return errors.New("there is no home folder to keep known_hosts in")
	case os.DevNull:
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(k.own), 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), defaultConnectTimeout)
	defer cancel()
	lock := flock.New(k.own + ".lock")
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer func() { _ = lock.Unlock() }()

	var refusal *keyError
	if err := k.check(key); !errors.As(err, &refusal) || refusal.revoked || !overrule(refusal) {
		return err
	}
	name := knownhosts.Normalize(k.name)
	if k.hashed {
		name = xknownhosts.HashHostname(name)
	}
	return appendLine(k.own, name+" "+authorizedKey(key))
}

func isAuthority(key knownhosts.PublicKey) bool { return key.Cert }
