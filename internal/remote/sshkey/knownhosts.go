package sshkey

import (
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
)

// lockLimit bounds the wait for another run of Terraform that is adding a key.
const lockLimit = 10 * time.Second

// KnownHosts says where one host's key is looked up, and recorded.
type KnownHosts struct {
	// Name is the host's address, or its HostKeyAlias, with a port.
	Name string
	// UserFiles are the user's own. What they say of a host wins over a key that was trusted on first use.
	UserFiles []string
	// FirstUseFile takes the keys that are trusted on first use. It is "" if there is no place for it.
	FirstUseFile string
	HashNames    bool
	// StateKey is a bastion's key from the Terraform state. It counts where none of the user's files has one.
	StateKey string
	// StrictSetting names the setting that forbids trust on first use, or is "".
	StrictSetting string
	Revoked       []ssh.PublicKey
	Cache         *Cache
}

// UntrustedError is a host key that is not trusted. Its text goes into plans.
type UntrustedError struct {
	Want    string // a fingerprint; "" if the host is unknown
	Got     ssh.PublicKey
	Revoked bool
}

func (e *UntrustedError) Error() string {
	switch {
	case e.Revoked:
		return fmt.Sprintf("host key %s is revoked", Fingerprint(e.Got))
	case e.Want == "":
		return fmt.Sprintf("host key %s is unknown", Fingerprint(e.Got))
	default:
		return fmt.Sprintf("host key changed from %s to %s", e.Want, Fingerprint(e.Got))
	}
}

// load returns what the user's files know, and then what was trusted on first use.
func (k KnownHosts) load() ([]*knownhosts.HostKeyDB, error) {
	users, err := k.Cache.load(k.UserFiles...)
	if err != nil || k.FirstUseFile == "" || slices.Contains(k.UserFiles, k.FirstUseFile) {
		return []*knownhosts.HostKeyDB{users}, err
	}
	own, err := k.Cache.load(k.FirstUseFile)
	return []*knownhosts.HostKeyDB{users, own}, err
}

func (k KnownHosts) lookUp(db *knownhosts.HostKeyDB, key ssh.PublicKey) error {
	return db.HostKeyCallback()(k.Name, &net.TCPAddr{IP: net.IPv4zero}, key)
}

// isRevoked also asks about the authority of a certificate.
func (k KnownHosts) isRevoked(dbs []*knownhosts.HostKeyDB, key ssh.PublicKey) bool {
	if cert, ok := key.(*ssh.Certificate); ok {
		return k.isRevoked(dbs, cert.Key) || k.isRevoked(dbs, cert.SignatureKey)
	}
	return slices.ContainsFunc(k.Revoked, func(revoked ssh.PublicKey) bool { return Equal(revoked, key) }) ||
		slices.ContainsFunc(dbs, func(db *knownhosts.HostKeyDB) bool {
			return errors.As(k.lookUp(db, key), new(*xknownhosts.RevokedError))
		})
}

// expected lists the plain keys that the host may have, from the first source that knows it.
func (k KnownHosts) expected(dbs []*knownhosts.HostKeyDB) []ssh.PublicKey {
	stored, err := Parse([]byte(k.StateKey))
	for _, db := range dbs {
		var keys []ssh.PublicKey
		for _, known := range slices.DeleteFunc(db.HostKeys(k.Name), isAuthority) {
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

// Algorithms lists those of the keys that would be accepted. Check reports a file that cannot be read.
func (k KnownHosts) Algorithms() []string {
	dbs, err := k.load()
	if err != nil {
		return nil
	}
	var algorithms []string
	if slices.ContainsFunc(dbs[0].HostKeys(k.Name), isAuthority) {
		algorithms = slices.Clone(CertificateAlgorithms)
	}
	for _, known := range k.expected(dbs) {
		algorithms = append(algorithms, AlgorithmsFor(known.Type())...)
	}
	return algorithms
}

// Check returns an *UntrustedError if nothing vouches for key.
func (k KnownHosts) Check(key ssh.PublicKey) error {
	dbs, err := k.load()
	if err != nil {
		return err
	}
	if k.isRevoked(dbs, key) {
		return &UntrustedError{Got: key, Revoked: true}
	}
	if _, isCert := key.(*ssh.Certificate); isCert && k.lookUp(dbs[0], key) == nil {
		return nil
	}
	refusal := &UntrustedError{Got: key}
	for _, known := range k.expected(dbs) {
		if Equal(known, Plain(key)) {
			return nil
		}
		if refusal.Want == "" || known.Type() == Plain(key).Type() {
			refusal.Want = Fingerprint(known)
		}
	}
	// As with ssh, a key that is listed for the host without a port holds on any port.
	portless := k
	portless.Name = k.Name[:strings.LastIndex(k.Name, ":")] + ":22"
	if refusal.Want == "" && portless.lookUp(dbs[0], key) == nil {
		return nil
	}
	return refusal
}

// TrustFirst records key, unless someone has just recorded another for the same host.
func (k KnownHosts) TrustFirst(key ssh.PublicKey) error {
	return k.appendIf(key, func(refusal *UntrustedError) bool { return refusal.Want == "" })
}

// Trust records key beside any that the host had before.
func (k KnownHosts) Trust(key ssh.PublicKey) error {
	return k.appendIf(key, func(*UntrustedError) bool {
		own, err := k.Cache.load(k.FirstUseFile)
		return err == nil && k.lookUp(own, Plain(key)) != nil
	})
}

// appendIf looks again under a lock, which other runs of Terraform take too.
func (k KnownHosts) appendIf(key ssh.PublicKey, overrule func(*UntrustedError) bool) error {
	switch k.FirstUseFile {
	case "":
		return errors.New("there is no home folder to keep known_hosts in")
	case os.DevNull:
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(k.FirstUseFile), 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockLimit)
	defer cancel()
	lock := flock.New(k.FirstUseFile + ".lock")
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer func() { _ = lock.Unlock() }()

	var refusal *UntrustedError
	if err := k.Check(key); !errors.As(err, &refusal) || refusal.Revoked || !overrule(refusal) {
		return err
	}
	name := knownhosts.Normalize(k.Name)
	if k.HashNames {
		name = xknownhosts.HashHostname(name)
	}
	return appendLine(k.FirstUseFile, name+" "+Format(key))
}

func isAuthority(key knownhosts.PublicKey) bool { return key.Cert }
