package store

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

const (
	// healthWait bounds the wait for a member, which may first have to replay a large log.
	healthWait = 3 * time.Minute
	// attemptLimit bounds each attempt within that wait. A request that an election has dropped is never answered.
	attemptLimit = 10 * time.Second
)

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

// Members returns the member list. The read is linearizable, so an answer shows that this member is part of a quorum.
func (c Client) Members(ctx context.Context) (peers []Peer, err error) {
	err = c.callThroughElection(ctx, func(ctx context.Context, etcd api) (err error) {
		peers, err = listPeers(ctx, etcd)
		return err
	})
	return peers, err
}

func listPeers(ctx context.Context, etcd api) ([]Peer, error) {
	list, err := etcd.MemberList(ctx)
	if err != nil {
		return nil, err
	}
	var peers []Peer
	for _, m := range list.Members {
		peer := Peer{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, ClientURLs: m.ClientURLs, IsLearner: m.IsLearner}
		peers = append(peers, peer)
	}
	return peers, nil
}

// AwaitHealthy waits until the member is part of a quorum.
func (c Client) AwaitHealthy(ctx context.Context) error {
	return c.await(ctx, func(ctx context.Context, etcd api) error {
		_, err := etcd.MemberList(ctx)
		return err
	})
}

// AwaitServing waits until the member answers a read from its own data, which is all that a learner can do.
func (c Client) AwaitServing(ctx context.Context) error {
	return c.await(ctx, func(ctx context.Context, etcd api) error {
		_, err := etcd.Get(ctx, learnerPrefix, clientv3.WithSerializable())
		return err
	})
}

func (c Client) await(ctx context.Context, check request) error {
	return c.host.AwaitUnit(ctx, Unit, healthWait, func(ctx context.Context) error {
		return c.call(ctx, attemptLimit, check)
	})
}

// AddLearner adds a learner to the member list.
// It first notes the learner as pending, so that one left by an interrupted apply is known to be Slipway's.
func (c Client) AddLearner(ctx context.Context, name, peerURL string) error {
	if err := c.put(ctx, learnerPrefix+peerURL, name); err != nil {
		return err
	}
	return c.changeMembers(ctx, func(ctx context.Context, etcd api) error {
		_, err := etcd.MemberAddAsLearner(ctx, []string{peerURL})
		return ignore(err, rpctypes.ErrPeerURLExist)
	})
}

// Promote makes a learner a voter, once it has caught up.
func (c Client) Promote(ctx context.Context, learner Peer) error {
	return c.changeMembers(ctx, func(ctx context.Context, etcd api) error {
		_, err := etcd.MemberPromote(ctx, learner.ID)
		return ignore(err, rpctypes.ErrMemberNotLearner)
	})
}

// ClearPending deletes the note that AddLearner made.
func (c Client) ClearPending(ctx context.Context, learner Peer) error {
	return c.call(ctx, requestLimit, func(ctx context.Context, etcd api) error {
		_, err := etcd.Delete(ctx, learnerPrefix+learner.URL())
		return err
	})
}

// Remove takes a voter or a learner out of the member list.
func (c Client) Remove(ctx context.Context, peer Peer) error {
	err := c.changeMembers(ctx, func(ctx context.Context, etcd api) error {
		_, err := etcd.MemberRemove(ctx, peer.ID)
		return ignore(err, rpctypes.ErrMemberNotFound)
	})
	if err != nil || !peer.IsLearner {
		return err
	}
	return c.ClearPending(ctx, peer)
}

// MoveLeader hands the leadership to another member. It does nothing if this member does not lead.
func (c Client) MoveLeader(ctx context.Context, to Peer) error {
	return c.call(ctx, requestLimit, func(ctx context.Context, etcd api) error {
		_, err := etcd.MoveLeader(ctx, to.ID)
		return ignore(err, rpctypes.ErrNotLeader)
	})
}

// changeMembers repeats a change of the member list until etcd takes it. The change must pass if it is made already.
// etcd refuses changes for a few seconds after any member has connected, and a promotion until the learner is current.
func (c Client) changeMembers(ctx context.Context, change request) error {
	return converge.Await(ctx, healthWait, func(ctx context.Context) error {
		err := c.call(ctx, attemptLimit, change)
		if _, isEtcds := errors.AsType[rpctypes.EtcdError](err); err == nil || isEtcds || ctx.Err() != nil {
			return err
		}
		if errors.Is(err, remote.ErrForwardingDisabled) {
			return converge.Final(err)
		}
		// The SSH connection may have broken, and the host's lock with it. An empty change finds that out.
		if _, lost := c.host.Change(ctx, ""); lost != nil {
			return converge.Final(errors.Join(err, lost))
		}
		return err
	})
}
