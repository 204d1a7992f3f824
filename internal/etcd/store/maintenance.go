package store

import (
	"context"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

func (c Client) put(ctx context.Context, key, value string) error {
	return c.call(ctx, requestLimit, func(ctx context.Context, etcd api) error {
		_, err := etcd.Put(ctx, key, value)
		return err
	})
}

// WriteProof writes a value to a key that has no other use than to show that etcd takes writes.
func (c Client) WriteProof(ctx context.Context, value string) error {
	return c.put(ctx, proofKey, value)
}

// ReadProof returns the value that WriteProof last wrote.
func (c Client) ReadProof(ctx context.Context) (value string, err error) {
	err = c.callThroughElection(ctx, func(ctx context.Context, etcd api) error {
		answer, err := etcd.Get(ctx, proofKey)
		if err == nil && len(answer.Kvs) > 0 {
			value = string(answer.Kvs[0].Value)
		}
		return err
	})
	return value, err
}

// Compact drops the history before the present revision.
func (c Client) Compact(ctx context.Context) error {
	return c.call(ctx, 10*time.Minute, func(ctx context.Context, etcd api) error {
		answer, err := etcd.Get(ctx, proofKey)
		if err != nil {
			return err
		}
		_, err = etcd.Compact(ctx, answer.Header.Revision, clientv3.WithCompactPhysical())
		return ignore(err, rpctypes.ErrCompacted)
	})
}

// Defragment gives the database's free space back. The member does not serve meanwhile.
func (c Client) Defragment(ctx context.Context) error {
	return c.call(ctx, 30*time.Minute, func(ctx context.Context, etcd api) error {
		_, err := etcd.Defragment(ctx, c.address())
		return err
	})
}

// DisarmAlarms clears every alarm, and checks that etcd takes a write again.
func (c Client) DisarmAlarms(ctx context.Context) error {
	return c.call(ctx, requestLimit, func(ctx context.Context, etcd api) error {
		// An empty AlarmMember stands for every alarm of every member.
		if _, err := etcd.AlarmDisarm(ctx, &clientv3.AlarmMember{}); err != nil {
			return err
		}
		_, err := etcd.Put(ctx, proofKey, "room")
		return err
	})
}
