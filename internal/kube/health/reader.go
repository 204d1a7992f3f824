// Package health judges a cluster by what its API shows to be working.
// Control planes, pools and the data source slipway_cluster_health all use it.
//
// Each part has a method of Reader that observes, and a pure method of the result that gives findings.
// A zero result gives none. Check puts all the parts together, for any cluster.
//
// Two rules keep a healthy cluster's plan empty. What has only just started is not judged.
// What looks wrong is read again for a while, and counts only if it stays wrong: see confirm.
package health

import (
	"context"
	"crypto/tls"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// The kinds of this package's findings.
const (
	FindingAdmission     converge.FindingKind = "admission"
	FindingAPIService    converge.FindingKind = "APIService"
	FindingLeader        converge.FindingKind = "leader"
	FindingWorkload      converge.FindingKind = "system workload"
	FindingNodeCondition converge.FindingKind = "node condition"
	FindingSandbox       converge.FindingKind = "pod sandbox"
	FindingKubelet       converge.FindingKind = "kubelet unreachable"
	FindingUnknown       converge.FindingKind = "health unknown"
)

// defaultPatience covers two of a kubelet's retries, and two periods of a readiness probe.
const defaultPatience = 20 * time.Second

// Reader observes one cluster. It changes nothing: its only writes are dry runs.
type Reader struct {
	client *kube.Client
	// ready holds the nodes whose pods are judged, by name.
	ready map[string]corev1.Node
	// anyDown is set when the cluster has other nodes than those.
	anyDown bool
	// patience is how long a state that may pass by itself must last before it counts.
	patience time.Duration

	clockOnce sync.Once
	clockLead time.Duration
}

// NewReader takes all of the cluster's Nodes, and the names of those that the caller knows not to be in service.
// What happens on these, and on nodes that are not Ready, gives no finding.
func NewReader(client *kube.Client, nodes []corev1.Node, outOfService map[string]bool) *Reader {
	r := &Reader{client: client, ready: map[string]corev1.Node{}, patience: defaultPatience}
	for _, node := range nodes {
		if kube.NotReady(node) == "" && !outOfService[node.Name] {
			r.ready[node.Name] = node
		}
	}
	r.anyDown = len(r.ready) < len(nodes)
	return r
}

// age is the time since a moment, by the API server's clock, since the clock of Terraform's machine may be wrong.
func (r *Reader) age(ctx context.Context, moment time.Time) time.Duration {
	r.clockOnce.Do(func() {
		// Without an answer, the local clock is the best there is.
		if now, err := serverTime(ctx, r.client); err == nil {
			r.clockLead = time.Until(now)
		}
	})
	return time.Since(moment) + r.clockLead
}

func serverTime(ctx context.Context, client *kube.Client) (time.Time, error) {
	header, _, err := askVersion(ctx, client)
	if err != nil {
		return time.Time{}, err
	}
	return http.ParseTime(header.Get("Date"))
}

// askVersion makes a request for what comes with any answer. The state is nil without TLS.
func askVersion(ctx context.Context, client *kube.Client) (http.Header, *tls.ConnectionState, error) {
	address := client.CoreV1().RESTClient().Get().AbsPath("/version").URL().String()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, err
	}
	response, err := client.HTTP.Do(request)
	if err != nil {
		return nil, nil, err
	}
	return response.Header, response.TLS, response.Body.Close()
}

// glance is how long a state must last that does not pass by itself, but may be one moment of someone's change.
func (r *Reader) glance() time.Duration { return r.patience / 20 }

// confirm repeats look until what it sees has lasted long enough, and returns the last sight.
// Look says how long that is. It says zero when all is well, so a healthy cluster is read once.
func confirm[T any](ctx context.Context, r *Reader, look func() (seen T, mustLast time.Duration)) T {
	began := time.Now()
	for again := false; ; again = true {
		seen, mustLast := look()
		if mustLast == 0 || again && time.Since(began) >= mustLast {
			return seen
		}
		select {
		case <-time.After(r.glance()):
		case <-ctx.Done():
			return seen
		}
	}
}

// together runs the functions in parallel, and waits for all.
func together(functions ...func()) {
	converge.ForEach(0, functions, func(_ int, do func()) { do() })
}

// fault is a finding that is the operator's to repair.
func fault(kind converge.FindingKind, subject, text, next string) converge.Finding {
	return converge.Finding{Kind: kind, Subject: subject, Text: text, Next: next, Severity: converge.Unrepairable}
}

func latest(moments ...time.Time) (last time.Time) {
	for _, moment := range moments {
		if moment.After(last) {
			last = moment
		}
	}
	return last
}
