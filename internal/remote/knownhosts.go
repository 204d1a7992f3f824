package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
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

// knownHosts is the files in which a profile looks for host keys.
type knownHosts struct {
	own    string // read and appended to; "" if there is no place for it
	user   string // only read
	strict bool
	parsed *parsed
}

func (p Profile) knownHosts(parsed *parsed) knownHosts {
	k := knownHosts{own: expandHome(p.KnownHostsPath), strict: p.StrictHostKeys, parsed: parsed}
	if k.own == "" {
		k.user = expandHome("~/.ssh/known_hosts")
		if dir, err := os.UserConfigDir(); err == nil {
			k.own = filepath.Join(dir, "slipway", "known_hosts")
		}
	}
	return k
}

// check returns a *keyError if the files do not vouch for key.
func (k knownHosts) check(address string, key ssh.PublicKey) error {
	db, err := k.load()
	if err != nil {
		return err
	}
	lookUp := func(key ssh.PublicKey) error {
		return db.HostKeyCallback()(address, &net.TCPAddr{IP: net.IPv4zero}, key)
	}
	if revoked := new(*xknownhosts.RevokedError); errors.As(lookUp(plainKey(key)), revoked) {
		return &keyError{got: key, revoked: true}
	}
	if _, isCert := key.(*ssh.Certificate); isCert && lookUp(key) == nil {
		return nil
	}
	refusal := &keyError{got: key}
	for _, known := range plainKeys(db, address) {
		if sameKey(known, plainKey(key)) {
			return nil
		}
		if refusal.want == "" || known.Type() == plainKey(key).Type() {
			refusal.want = fingerprint(known)
		}
	}
	return refusal
}

// trustFirst records key, unless someone has just recorded another for the same host.
func (k knownHosts) trustFirst(address string, key ssh.PublicKey) error {
	return k.appendIf(address, key, func(refusal *keyError) bool { return refusal.want == "" })
}

// trust records key beside any that the host had before.
func (k knownHosts) trust(address string, key ssh.PublicKey) error {
	return k.appendIf(address, key, func(*keyError) bool { return true })
}

// appendIf looks again under a lock, which other runs of Terraform take too.
func (k knownHosts) appendIf(address string, key ssh.PublicKey, overrule func(*keyError) bool) error {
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
	if err := k.check(address, key); !errors.As(err, &refusal) || refusal.revoked || !overrule(refusal) {
		return err
	}
	return appendLine(k.own, knownhosts.Line([]string{address}, plainKey(key)))
}

func appendLine(path, line string) error {
	if old, _ := os.ReadFile(path); len(old) > 0 && old[len(old)-1] != '\n' {
		line = "\n" + line
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Sync(), file.Close())
}

func (k knownHosts) load() (*knownhosts.HostKeyDB, error) {
	var paths, texts []string
	for _, path := range []string{k.user, k.own} {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		paths, texts = append(paths, path), append(texts, string(text))
	}
	text := strings.Join(texts, "\n")
	return k.parsed.knownHosts(text, func() (*knownhosts.HostKeyDB, error) {
		if db, err := knownhosts.NewDB(paths...); err == nil {
			return db, nil
		}
		return loadValidLines(texts)
	})
}

// loadValidLines passes over damaged lines, as ssh does. The library gives up at the first, and reads only files.
func loadValidLines(texts []string) (*knownhosts.HostKeyDB, error) {
	var valid []byte
	for _, text := range texts {
		for line := range bytes.Lines(tidy([]byte(text))) {
			if _, _, _, _, _, err := ssh.ParseKnownHosts(line); err == nil {
				valid = append(valid, line...)
			}
		}
	}
	file, err := os.CreateTemp("", "known_hosts")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(valid)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return knownhosts.NewDB(file.Name())
}

func plainKeys(db *knownhosts.HostKeyDB, address string) []knownhosts.PublicKey {
	return slices.DeleteFunc(db.HostKeys(address), isAuthority)
}

func isAuthority(key knownhosts.PublicKey) bool { return key.Cert }
