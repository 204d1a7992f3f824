package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// healthWait bounds the wait for a member, which may first have to replay a large log.
const healthWait = 3 * time.Minute

// client is etcdctl on a member, talking to that member: the path that operators use, with keys that stay on the host.
type client struct {
	host host.Host
	port int
}

func etcdctl(port int, args ...string) host.Script {
	return host.Call(append([]string{
		etcdctlPath, "--endpoints=" + fmt.Sprintf(loopbackFormat, port),
		"--cacert=" + caPath, "--cert=" + clientPath, "--key=" + clientKeyPath,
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

func (c client) run(ctx context.Context, args ...string) (string, error) {
	return c.script(ctx, etcdctl(c.port, args...))
}

// script keeps of etcdctl's complaint only the verdict; the lines before it are the client's retries.
func (c client) script(ctx context.Context, script host.Script) (string, error) {
	out, err := c.host.Run(ctx, script)
	if exit, ok := errors.AsType[*remote.ExitError](err); ok {
		if _, verdict, found := strings.Cut("\n"+exit.Stderr, "\nError: "); found {
			err = errors.New("etcdctl: " + host.FirstLine(verdict))
		}
	}
	return out, err
}

// Peer is an entry of the member list.
type Peer struct {
	ID         uint64
	Name       string
	PeerURLs   []string
	ClientURLs []string
	IsLearner  bool
}

func (p Peer) hexID() string { return strconv.FormatUint(p.ID, 16) }
func (p Peer) url() string   { return strings.Join(p.PeerURLs, ",") }

// started goes by the client URLs: a founder has its name in the list before it has ever run.
func (p Peer) started() bool { return len(p.ClientURLs) > 0 }

type memberList struct{ Members []Peer }

// members is linearizable, so an answer also shows that this member is part of a quorum.
func (c client) members(ctx context.Context) ([]Peer, error) {
	out, err := c.run(ctx, "--command-timeout=2s", "-w", "json", "member", "list")
	if err != nil {
		return nil, err
	}
	var list memberList
	err = json.Unmarshal([]byte(out), &list)
	return list.Members, err
}

func (c client) awaitHealth(ctx context.Context) error {
	return c.host.AwaitUnit(ctx, unit, healthWait, func(ctx context.Context) error {
		// etcdctl backs off for a second from a closed port, so look at the port first.
		conn, err := c.host.Run(ctx, host.Call("ss", "-lnt", "sport", "=", fmt.Sprint(":", c.port)))
		if err == nil && !strings.Contains(conn, "LISTEN") {
			return fmt.Errorf("etcd does not listen on port %d", c.port)
		}
		_, err = c.members(ctx)
		return err
	})
}

// reconfigure changes the member list. etcd refuses that for a few seconds after any member has connected,
// and refuses a promotion until the learner has caught up. done ends the complaint that means "already so".
func (c client) reconfigure(ctx context.Context, done string, args ...string) error {
	return converge.Await(ctx, healthWait, func(ctx context.Context) error {
		_, err := c.run(ctx, append([]string{"member"}, args...)...)
		if _, lost := errors.AsType[*remote.ConnectError](err); lost {
			return converge.Final(err)
		}
		if err != nil && strings.HasSuffix(err.Error(), done) {
			return nil
		}
		return err
	})
}

// entries is etcdctl's answer to a get.
type entries struct {
	Kvs []struct {
		Key, Value  []byte
		ModRevision int64 `json:"mod_revision"`
	}
}

// snapshotScript fills snapshot.sh. The timer has a Draft of its own, since it may run at any moment.
type snapshotScript struct{ Ctl, Draft string }

func newSnapshotScript(port int, draft string) snapshotScript {
	return snapshotScript{Ctl: strings.TrimSpace(string(etcdctl(port))), Draft: draft}
}

func (c client) snapshot(ctx context.Context, purpose string) error {
	path := fmt.Sprintf("%s/%s-%s.db", DefaultBackupDir, purpose, time.Now().UTC().Format("20060102T150405Z"))
	library := host.Render(templates, "snapshot.sh", newSnapshotScript(c.port, ".slipway-draft-once.db"))
	_, err := c.script(ctx, host.Script(library)+host.Call("snapshot", path))
	return err
}
