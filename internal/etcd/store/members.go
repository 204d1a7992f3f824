package store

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

// Peer is an entry of the member list.
type Peer struct {
	ID         uint64
	Name       string
	PeerURLs   []string
	ClientURLs []string
	IsLearner  bool
}

// HexID is the ID as etcdctl shows it.
func (p Peer) HexID() string { return strconv.FormatUint(p.ID, 16) }

// URL is the peer URL, which tells whose entry this is.
func (p Peer) URL() string { return strings.Join(p.PeerURLs, ",") }

// HasStarted reports whether the member has ever run.
// It goes by the client URLs, because a member of the initial cluster has its name in the list from the start.
func (p Peer) HasStarted() bool { return len(p.ClientURLs) > 0 }

type memberList struct{ Members []Peer }

// Members returns the member list. The read is linearizable, so an answer shows that this member is part of a quorum.
func (c Client) Members(ctx context.Context) ([]Peer, error) {
	out, err := c.run(ctx, "--command-timeout=2s", "-w", "json", "member", "list")
	if err != nil {
		return nil, err
	}
	var list memberList
	err = json.Unmarshal([]byte(out), &list)
	return list.Members, err
}

// AwaitHealthy waits until the member is part of a quorum.
func (c Client) AwaitHealthy(ctx context.Context) error {
	return c.host.AwaitUnit(ctx, Unit, healthWait, func(ctx context.Context) error {
		// etcdctl backs off for a second from a closed port, so look at the port first.
		conn, err := c.host.Run(ctx, host.Call("ss", "-lnt", "sport", "=", fmt.Sprint(":", c.port)))
		if err == nil && !strings.Contains(conn, "LISTEN") {
			return fmt.Errorf("etcd does not listen on port %d", c.port)
		}
		_, err = c.Members(ctx)
		return err
	})
}

// AwaitServing waits until the member answers a read from its own data, which is all that a learner can do.
func (c Client) AwaitServing(ctx context.Context) error {
	return c.host.AwaitUnit(ctx, Unit, healthWait, func(ctx context.Context) error {
		_, err := c.run(ctx, "--command-timeout=2s", "get", "--consistency=s", learnerPrefix)
		return err
	})
}

// AddLearner adds a learner to the member list.
// It first notes the learner as pending, so that one left by an interrupted apply is known to be Slipway's.
func (c Client) AddLearner(ctx context.Context, name, peerURL string) error {
	if _, err := c.run(ctx, "put", learnerPrefix+peerURL, name); err != nil {
		return err
	}
	return c.changeMembers(ctx, "already exists", "add", name, "--learner", "--peer-urls="+peerURL)
}

// Promote makes a learner a voter, once it has caught up.
func (c Client) Promote(ctx context.Context, learner Peer) error {
	return c.changeMembers(ctx, "can only promote a learner member", "promote", learner.HexID())
}

// ClearPending deletes the note that AddLearner made.
func (c Client) ClearPending(ctx context.Context, learner Peer) error {
	_, err := c.run(ctx, "del", learnerPrefix+learner.URL())
	return err
}

// Remove takes a voter or a learner out of the member list.
func (c Client) Remove(ctx context.Context, peer Peer) error {
	err := c.changeMembers(ctx, "member not found", "remove", peer.HexID())
	if err != nil || !peer.IsLearner {
		return err
	}
	return c.ClearPending(ctx, peer)
}

// MoveLeader hands the leadership to another member. It does nothing if this member does not lead.
func (c Client) MoveLeader(ctx context.Context, to Peer) error {
	_, err := c.run(ctx, "move-leader", to.HexID())
	if err != nil && strings.Contains(err.Error(), "no leader endpoint") {
		return nil
	}
	return err
}

// changeMembers tries a change of the member list until etcd takes it, or says that it is already made.
// etcd refuses changes for a few seconds after any member has connected, and a promotion until the learner is current.
func (c Client) changeMembers(ctx context.Context, alreadyMade string, args ...string) error {
	return converge.Await(ctx, healthWait, func(ctx context.Context) error {
		_, err := c.run(ctx, append([]string{"member"}, args...)...)
		if _, lost := errors.AsType[*remote.ConnectError](err); lost {
			return converge.Final(err)
		}
		if err != nil && strings.HasSuffix(err.Error(), alreadyMade) {
			return nil
		}
		return err
	})
}
