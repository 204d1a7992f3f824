package store

import (
	"encoding/json"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// query is a probe that prints JSON or nothing. It asks twice, since an election fails one request and is no fault.
// It does not wait for a member that is not running.
func query(name string, port int, args ...string) host.Probe {
	ask := host.Script(EtcdctlCommand(port)+" --command-timeout=3s -w json ") + host.Call(args...)
	return host.ProbeScript(
		name,
		"exec 2>/dev/null\nsystemctl is-active -q etcd || exit\nask() {\n"+ask+"}\nask || ask",
	)
}

// entries is etcdctl's answer to a get.
type entries struct{ Kvs []*mvccpb.KeyValue }

func decode[T any](answer host.Answer) (T, bool) {
	var value T
	ok := answer.OK && json.Unmarshal([]byte(answer.Output), &value) == nil
	return value, ok
}
