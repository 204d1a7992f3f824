package host

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// Fleet is the way to every host, for one phase of one Terraform run.
type Fleet struct {
	// Parallel bounds the hosts that one resource works on at once. Zero is no bound.
	Parallel int

	pool  *remote.Pool
	store *artifact.Store
	locks *lockTable
	// stored holds the host keys from a resource's state, and met those that connections showed; both by route.
	stored map[string]string
	met    *sync.Map
	// remembered holds the keys from the state of every resource that this run has seen, for those who have no state of their own.
	remembered *sync.Map
}

// bastionPrefix files a bastion's key, by its host:port, among those of the hosts.
const bastionPrefix = "bastion "

// NewFleet connects to nothing until a host is used.
func NewFleet(pool *remote.Pool, store *artifact.Store) *Fleet {
	return &Fleet{pool: pool, store: store, locks: newLockTable(), met: &sync.Map{}, remembered: &sync.Map{}}
}

// Trusting returns the same fleet, holding hosts to the keys that a resource has stored.
func (f *Fleet) Trusting(keys map[string]string) *Fleet {
	for route, key := range keys {
		f.remembered.Store(route, key)
	}
	view := *f
	view.stored, view.met = keys, &sync.Map{}
	return &view
}

// Keys returns the host keys to store for the given hosts.
func (f *Fleet) Keys(specs []Spec) map[string]string {
	keys := map[string]string{}
	for route, key := range f.stored {
		if strings.HasPrefix(route, bastionPrefix) {
			keys[route] = key
		}
	}
	for route, key := range f.met.Range {
		if strings.HasPrefix(route.(string), bastionPrefix) {
			keys[route.(string)] = key.(string)
		}
	}
	for _, spec := range specs {
		if key, ok := f.met.Load(spec.Route()); ok {
			keys[spec.Route()] = fmt.Sprint(key)
		} else if key, ok := f.stored[spec.Route()]; ok {
			keys[spec.Route()] = key
		}
	}
	return keys
}

// HasProfile reports whether the provider defines the SSH profile.
func (f *Fleet) HasProfile(name string) bool { return f.pool.HasProfile(name) }

// Host is one host of a fleet.
type Host struct {
	Spec
	fleet *Fleet
}

// Host returns a handle, without connecting.
func (f *Fleet) Host(spec Spec) Host { return Host{Spec: spec, fleet: f} }

func (h Host) connect(ctx context.Context) (*remote.Conn, error) {
	target := remote.Target{Address: h.Address, Port: h.Port, Profile: h.Profile, HostKey: h.HostKey, KnownKey: h.fleet.knownKey(h.Route())}
	target.BastionKey = func(address string) string { return h.fleet.knownKey(bastionPrefix + address) }
	conn, err := h.fleet.pool.Connect(ctx, target)
	if err != nil {
		return nil, err
	}
	h.fleet.met.Store(h.Route(), conn.HostKey())
	for address, key := range conn.BastionKeys() {
		h.fleet.met.Store(bastionPrefix+address, key)
	}
	return conn, nil
}

func (f *Fleet) knownKey(route string) string {
	key, _ := f.remembered.Load(route)
	remembered, _ := key.(string)
	return cmp.Or(f.stored[route], remembered)
}

func (h Host) send(ctx context.Context, command remote.Command) (string, error) {
	conn, err := h.connect(ctx)
	if err != nil {
		return "", err
	}
	out, err := conn.Run(ctx, command)
	return string(out), err
}

// Run runs a script that leaves the host's files and units as they are, and so needs no lock.
func (h Host) Run(ctx context.Context, script Script) (string, error) {
	return h.send(ctx, remote.Command{Script: string(script)})
}

// Change runs a script under the host's lock, with the functions of scripts/change.sh.
func (h Host) Change(ctx context.Context, script Script) (string, error) {
	return h.ChangeFrom(ctx, script, nil)
}

// ChangeFrom is Change for a script that reads stdin.
func (h Host) ChangeFrom(ctx context.Context, script Script, stdin io.Reader) (string, error) {
	guarded := changeLibrary + Call("join_lock", h.fleet.locks.token)
	if stdin != nil {
		guarded += Call("end_with_lock")
	}
	return h.send(ctx, remote.Command{Script: string(guarded + script), Stdin: stdin})
}

// Open streams a file from the host. What goes wrong is the error of a Read.
func (h Host) Open(ctx context.Context, path string) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		_, err := h.send(ctx, remote.Command{Script: string(Call("cat", "--", path)), Stdout: writer})
		writer.CloseWithError(err)
	}()
	return reader
}

// Dial opens a TCP connection from the host.
func (h Host) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := h.connect(ctx)
	if err != nil {
		return nil, err
	}
	return conn.Dial(ctx, network, address)
}
