package remote

import (
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// parsed spares hundreds of logins the parsing of the same files. It goes by their text, so that an edit counts at once.
type parsed struct {
	mu   sync.Mutex
	keys map[lockedKey]func() (ssh.Signer, error)

	hostsText string
	hosts     func() (*knownhosts.HostKeyDB, error)
}

type lockedKey struct{ text, passphrase string }

// privateKey matters for a key with a passphrase, which is slow to open by design.
func (p *parsed) privateKey(text []byte, passphrase string) (ssh.Signer, error) {
	key := lockedKey{string(text), passphrase}
	p.mu.Lock()
	if p.keys[key] == nil {
		p.keys[key] = sync.OnceValues(func() (ssh.Signer, error) { return parsePrivateKey(text, passphrase) })
	}
	parse := p.keys[key]
	p.mu.Unlock()
	return parse()
}

// knownHosts remembers only the last text, since each first contact makes a longer one.
func (p *parsed) knownHosts(text string, parse func() (*knownhosts.HostKeyDB, error)) (*knownhosts.HostKeyDB, error) {
	p.mu.Lock()
	if p.hosts == nil || p.hostsText != text {
		p.hostsText, p.hosts = text, sync.OnceValues(parse)
	}
	parse = p.hosts
	p.mu.Unlock()
	return parse()
}
