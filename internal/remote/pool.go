// Package remote runs scripts as root, and opens tunnels, on hosts reached over SSH.
//
// A Pool holds one Conn per host. Whatever keeps us from root on a host (the network, its key,
// the login, sudo) is a *ConnectError; a script that ran and failed is an *ExitError.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// failureMemory makes a dead host cost one timeout, and a wrong password one try, however many resources ask.
const failureMemory = 30 * time.Second

var errPoolClosed = errors.New("the SSH connections have been closed")

// Target is a host to connect to.
type Target struct {
	Address  string
	Port     int // default: the profile's
	Profile  string
	HostKey  string // pinned by the user, in authorized_keys form or as a SHA256: fingerprint; wins over everything
	KnownKey string // from Terraform state, in authorized_keys form; must match if set and HostKey is not
	// BastionKey, if set, gives a bastion's key from Terraform state, by host:port.
	// It counts where no known_hosts file has one.
	BastionKey func(address string) string
}

// Pool shares connections between callers. It is safe for concurrent use.
type Pool struct {
	profiles          map[string]Profile
	keepAliveInterval time.Duration
	failureMemory     time.Duration

	life context.Context
	end  context.CancelCauseFunc

	mu      sync.Mutex
	servers map[string]*server
	keys    map[Login]func() (userKey, *SettingError)
	parsed  *parsed
}

// NewPool reads and dials nothing until the first Connect.
func NewPool(profiles []Profile) *Pool {
	p := &Pool{
		profiles:          map[string]Profile{"": {}},
		keepAliveInterval: keepAliveInterval,
		failureMemory:     failureMemory,
		servers:           map[string]*server{},
		keys:              map[Login]func() (userKey, *SettingError){},
		parsed:            newParsed(),
	}
	p.life, p.end = context.WithCancelCause(context.Background())
	for _, profile := range profiles {
		p.profiles[profile.Name] = profile
	}
	return p
}

// HasProfile reports whether a Target may name the profile. The default, "", always exists.
func (p *Pool) HasProfile(name string) bool {
	_, ok := p.profiles[name]
	return ok
}

// Close ends every connection, and with them their commands and tunnels.
func (p *Pool) Close() { p.end(errPoolClosed) }

// Connect returns the connection to t, dialling if there is no live one.
// A host's failure is a *ConnectError, and a fault in the settings a *SettingError.
func (p *Pool) Connect(ctx context.Context, t Target) (*Conn, error) {
	profile, ok := p.profiles[t.Profile]
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case p.life.Err() != nil:
		return nil, errPoolClosed
	case !ok:
		return nil, &SettingError{
			Setting: "ssh_profile",
			Err:     fmt.Errorf("the provider has no ssh block named %q", t.Profile),
		}
	case t.Address == "":
		return nil, &SettingError{Setting: "address", Err: errors.New("must be set")}
	}

	// Others may be waiting for the same dial, so it outlives a caller that gives up.
	var conn *Conn
	done := make(chan error, 1)
	go func() {
		var err error
		conn, err = p.connect(profile, t)
		done <- err
	}()
	select {
	case err := <-done:
		return conn, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *Pool) connect(profile Profile, t Target) (*Conn, error) {
	route, err := profile.route(t, p.parsed)
	if err != nil {
		return nil, err
	}
	var conn *Conn
	path := profile.Name
	for _, h := range route {
		key, fault := p.key(h.login)
		if fault != nil {
			return nil, fault
		}
		d := dialer{
			hop:     h,
			key:     key,
			via:     conn,
			parsed:  p.parsed,
			timeout: cmp.Or(profile.ConnectTimeout, defaultConnectTimeout),
		}
		path += fmt.Sprintf("\x00%s@%s %t %s %s", h.login.User, h.address, h.bastion, h.known.name, h.proxyCommand)
		conn, err = p.reach(p.server(path), d, profile.sudoPassword())
		if err != nil {
			return nil, err
		}
	}
	return conn, nil
}

// server is what the pool knows about one SSH server.
type server struct {
	mu sync.Mutex // held while dialling
	// Callers share one connection, unless they expect different keys of the host, which takes a handshake each.
	conns map[expectation]*Conn
	// A refused key concerns only callers who expect the same; any other failure concerns all.
	keyFailures map[expectation]failure
	failure     failure
}

type failure struct {
	err   error
	until time.Time
}

func (p *Pool) reach(s *server, d dialer, sudoPassword string) (*Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	want := d.hop.want
	want.stored = d.hop.known.stored
	if conn := s.conns[want]; conn != nil && conn.alive() {
		return conn, nil
	}
	for _, conn := range s.conns {
		if conn.alive() && d.hop.verify(*conn.hostKey.Load()) == nil {
			s.conns[want] = conn
			return conn, nil
		}
	}
	for _, f := range []failure{s.keyFailures[want], s.failure} {
		if time.Now().Before(f.until) {
			return nil, f.err
		}
	}

	conn, err := d.dial(p.life)
	if err != nil {
		f := failure{err, time.Now().Add(p.failureMemory)}
		if refusal := new(ConnectError); errors.As(err, &refusal) &&
			(refusal.Kind == HostKeyChanged || refusal.Kind == HostKeyUnknown) {
			s.keyFailures[want] = f
		} else {
			s.failure = f
		}
		return nil, err
	}
	conn.sudo.password, conn.via = sudoPassword, d.via
	go func() {
		defer context.AfterFunc(p.life, func() { conn.fail(errPoolClosed) })()
		conn.keepAlive(p.keepAliveInterval)
	}()
	s.conns[want] = conn
	return conn, nil
}

func (p *Pool) server(path string) *server {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.servers[path] == nil {
		p.servers[path] = &server{conns: map[expectation]*Conn{}, keyFailures: map[expectation]failure{}}
	}
	return p.servers[path]
}

// key loads each key once, as opening one with a passphrase is slow by design.
func (p *Pool) key(l Login) (userKey, *SettingError) {
	l.User, l.Port = "", 0
	p.mu.Lock()
	if p.keys[l] == nil {
		p.keys[l] = sync.OnceValues(l.loadKey)
	}
	load := p.keys[l]
	p.mu.Unlock()
	return load()
}
