package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// registrySecrets starts the key of each of the cluster's Secrets.
const registrySecrets = "/registry/secrets/"

// SecretsWithout names the Secrets whose value in etcd does not start with the prefix.
func (s Store) SecretsWithout(ctx context.Context, prefix string) (names []string, err error) {
	const perPage = 100
	end := clientv3.GetPrefixRangeEnd(registrySecrets)
	err = s.client.call(ctx, time.Hour, func(ctx context.Context, etcd api) error {
		for from := registrySecrets; ; {
			answer, err := etcd.Get(ctx, from, clientv3.WithRange(end), clientv3.WithLimit(perPage))
			if err != nil {
				return err
			}
			for _, entry := range answer.Kvs {
				if !bytes.HasPrefix(entry.Value, []byte(prefix)) {
					names = append(names, strings.TrimPrefix(string(entry.Key), registrySecrets))
				}
				from = string(entry.Key) + "\x00"
			}
			if !answer.More {
				return nil
			}
		}
	})
	return names, err
}

// PurgeHistory takes former values out of each member's file, and so out of later snapshots.
// It pauses one member at a time, and only while all are healthy.
func (r Ref) PurgeHistory(ctx context.Context, connector *host.Connector) error {
	if !compat.IsSafeToDefragment(r.Version) {
		return errors.New("this version of etcd can be corrupted when it is defragmented")
	}
	clients := make([]Client, len(r.Members))
	for i, member := range r.Members {
		if member.Maintenance {
			return errors.New(member.Name + " is in maintenance")
		}
		clients[i] = NewClient(connector.Host(member), r.ClientPort)
		if _, err := clients[i].ReadProof(ctx); err != nil {
			return fmt.Errorf("%s: %w", member.Name, err)
		}
	}
	// Each member is asked, since the answer says only that the one which gives it has done its part.
	for i, client := range clients {
		if err := errors.Join(client.Compact(ctx), client.Defragment(ctx), client.AwaitHealthy(ctx)); err != nil {
			return fmt.Errorf("%s: %w", r.Members[i].Name, err)
		}
	}
	return nil
}
