package store

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// Client talks to one member, through etcdctl on that member's host.
type Client struct {
	host host.Host
	port int
}

// NewClient returns a client for the member on a host, without connecting.
func NewClient(member host.Host, port int) Client { return Client{host: member, port: port} }

func etcdctl(port int, args ...string) host.Script {
	return host.Call(append([]string{
		EtcdctlPath, "--endpoints=" + LoopbackURL(port),
		"--cacert=" + CAPath, "--cert=" + ClientPath, "--key=" + ClientKeyPath,
	}, args...)...)
}

// query is a probe that prints JSON or nothing. It asks twice, since an election fails one request and is no fault.
// It does not wait for a member that is not running.
func query(name string, port int, args ...string) host.Probe {
	ask := etcdctl(port, append([]string{"--command-timeout=3s", "-w", "json"}, args...)...)
	return host.ProbeScript(
		name,
		"exec 2>/dev/null\nsystemctl is-active -q etcd || exit\nask() {\n"+ask+"}\nask || ask",
	)
}

func (c Client) run(ctx context.Context, args ...string) (string, error) {
	return c.script(ctx, etcdctl(c.port, args...))
}

// script runs a script that calls etcdctl. Of a failure it keeps etcdctl's last word, and drops the log of retries.
func (c Client) script(ctx context.Context, script host.Script) (string, error) {
	out, err := c.host.Run(ctx, script)
	if exit, ok := errors.AsType[*remote.ExitError](err); ok {
		if _, cause, found := strings.Cut("\n"+exit.Stderr, "\nError: "); found {
			err = errors.New("etcdctl: " + host.FirstLine(cause))
		}
	}
	return out, err
}

// entries is etcdctl's answer to a get.
type entries struct{ Kvs []entry }

type entry struct {
	Key, Value  []byte
	ModRevision int64 `json:"mod_revision"`
}

func decode[T any](answer host.Answer) (T, bool) {
	var value T
	ok := answer.OK && json.Unmarshal([]byte(answer.Output), &value) == nil
	return value, ok
}
