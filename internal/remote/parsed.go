package remote

import (
	"context"
	"sync"
	"time"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// parsed spares hundreds of logins the parsing of the same files.
// It goes by their text, so that an edit counts at once.
type parsed struct {
	mu   sync.Mutex
	keys map[lockedKey]func() (ssh.Signer, error)

	// hosts are filed by the files that they were read from.
	hosts    map[string]parsedHosts
	commands map[string]func() bool
}

type parsedHosts struct {
	text string
	db   func() (*knownhosts.HostKeyDB, error)
}

func newParsed() *parsed {
	return &parsed{
		keys:     map[lockedKey]func() (ssh.Signer, error){},
		hosts:    map[string]parsedHosts{},
		commands: map[string]func() bool{},
	}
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

// knownHosts remembers only the files' last text, since each first contact makes a longer one.
func (p *parsed) knownHosts(
	files, text string, parse func(string) (*knownhosts.HostKeyDB, error),
) (*knownhosts.HostKeyDB, error) {
	p.mu.Lock()
	if known, ok := p.hosts[files]; !ok || known.text != text {
		p.hosts[files] = parsedHosts{
			text,
			sync.OnceValues(func() (*knownhosts.HostKeyDB, error) { return parse(text) }),
		}
	}
	db := p.hosts[files].db
	p.mu.Unlock()
	return db()
}

// succeeds runs the command of a "Match exec" once, however many scripts are run on the host.
func (p *parsed) succeeds(command string) bool {
	const limit = time.Minute
	p.mu.Lock()
	if p.commands[command] == nil {
		p.commands[command] = sync.OnceValue(func() bool {
			ctx, cancel := context.WithTimeout(context.Background(), limit)
			defer cancel()
			return localCommand(ctx, command).Run() == nil
		})
	}
	run := p.commands[command]
	p.mu.Unlock()
	return run()
}
