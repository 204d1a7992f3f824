package health

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	// kubeletsAtOnce bounds the requests in flight to one API server.
	kubeletsAtOnce = 64
	kubeletTimeout = 5 * time.Second
	kubeletRefuses = "the kubelet does not accept the API server's credentials"
)

// UnreachableKubelet is a kubelet that some API servers cannot use, so that logs and exec fail through them.
type UnreachableKubelet struct {
	Node string
	// Servers lists the API servers that fail. It is empty when all do.
	Servers []string `json:",omitempty"`
	Cause   string
}

// way is what kubelets share that are unreachable for one cause.
type way struct{ servers, cause string }

func (k UnreachableKubelet) way() way { return way{converge.ListNames(k.Servers), k.Cause} }

func (r *Reader) readKubelets(ctx context.Context, scope NodeScope) ([]UnreachableKubelet, Unknowns) {
	unreachable, unknowns := r.callKubelets(ctx, scope, scope.Names)
	if len(unreachable) == 0 {
		return nil, unknowns
	}
	others, _ := r.callKubelets(ctx, scope, scope.Others) // Their own judge reports what is unknown.
	return slices.DeleteFunc(unreachable, func(k UnreachableKubelet) bool {
		return slices.ContainsFunc(others, func(other UnreachableKubelet) bool { return other.way() == k.way() })
	}), unknowns
}

// callKubelets calls each node's kubelet through each API server.
func (r *Reader) callKubelets(
	ctx context.Context, scope NodeScope, nodes []string,
) (unreachable []UnreachableKubelet, unknowns Unknowns) {
	servers := slices.Sorted(maps.Keys(scope.Servers))
	calls := make([][]kubeletCall, len(servers))
	converge.ForEach(0, servers, func(s int, server string) {
		calls[s] = make([]kubeletCall, len(nodes))
		converge.ForEach(kubeletsAtOnce, nodes, func(n int, node string) {
			calls[s][n] = r.confirmKubeletCall(ctx, scope, server, node)
		})
	})
	for n, node := range nodes {
		kubelet := UnreachableKubelet{Node: node}
		for s, server := range servers {
			call := calls[s][n]
			if len(unknowns) == 0 {
				unknowns = unknown("kubelets", call.notMade)
			}
			if call.failure != "" {
				kubelet.Servers = append(kubelet.Servers, server)
				kubelet.Cause = call.failure
			}
		}
		if len(kubelet.Servers) == len(servers) {
			kubelet.Servers = nil
		}
		if kubelet.Cause != "" {
			unreachable = append(unreachable, kubelet)
		}
	}
	return unreachable, unknowns
}

// kubeletCall is zero when the kubelet has answered.
type kubeletCall struct {
	failure string
	// notMade says why the API server did not try.
	notMade error
}

func (r *Reader) confirmKubeletCall(ctx context.Context, scope NodeScope, server, node string) kubeletCall {
	return confirm(ctx, r, func() (kubeletCall, time.Duration) {
		ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
		defer cancel()
		call := callKubelet(ctx, scope.Servers[server], node)
		switch {
		case call.failure == "":
			return call, unknown("", call.notMade).mustLast(r)
		// A kubelet remembers a refusal for 30 seconds.
		case call.failure == kubeletRefuses:
			return call, r.patience * 7 / 4
		// A kubelet asks the API whether to answer, and takes 45 seconds to give up on a server that hangs.
		case call.failure == noAnswer && scope.ServerIsDown:
			return call, r.patience * 5 / 2
		}
		return call, r.patience / 2
	})
}

var ipAddress = regexp.MustCompile(` (for )?\d+(\.\d+){3}(:\d+)?`)

// callKubelet takes the way that logs and exec take: the same address, port and credentials.
func callKubelet(ctx context.Context, client *kube.Client, node string) kubeletCall {
	body, err := client.Raw(ctx, "/api/v1/nodes/"+node+"/proxy/healthz")
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return kubeletCall{}
	case !answered && ctx.Err() != nil:
		return kubeletCall{failure: noAnswer}
	case !answered:
		return kubeletCall{notMade: err}
	}
	// An API server answers with a Status, and a kubelet with plain text.
	var status metav1.Status
	if json.Unmarshal([]byte(body), &status) == nil && status.Kind == "Status" {
		return apiServerAnswer(status)
	}
	switch answer.Status().Code {
	case http.StatusNotFound: // A virtual kubelet has no such page.
		return kubeletCall{}
	case http.StatusUnauthorized, http.StatusForbidden:
		return kubeletCall{failure: kubeletRefuses}
	}
	return kubeletCall{failure: "the kubelet answers " + http.StatusText(int(answer.Status().Code))}
}

func apiServerAnswer(status metav1.Status) kubeletCall {
	switch {
	// The Node has just been deleted, or admission is in the way, which has a check of its own.
	case status.Code == http.StatusNotFound || strings.Contains(status.Message, "webhook"):
		return kubeletCall{}
	case status.Code < http.StatusInternalServerError:
		return kubeletCall{notMade: &apierrors.StatusError{ErrStatus: status}}
	}
	cause := callCause(strings.TrimPrefix(status.Message, "error trying to reach service: "))
	return kubeletCall{failure: ipAddress.ReplaceAllString(cause, "")}
}

// kubeletFindings gives the kubelets that share a cause one line, which is a symptom of any drift on its subject.
func kubeletFindings(cluster string, unreachable []UnreachableKubelet) (findings []converge.Finding) {
	const effect = ", so logs and exec fail: "
	nodeOf := func(k UnreachableKubelet) string { return k.Node }
	for _, same := range groupBy(unreachable, UnreachableKubelet.way) {
		first := same.items[0]
		nodes := names(same.items, nodeOf)
		from := "the API"
		if len(first.Servers) > 0 {
			from = "the API server on " + same.key.servers
		}
		finding := fault(FindingKubelet, first.Node, "its kubelet cannot be reached from "+from+effect+first.Cause,
			"let the API servers reach port 10250 of the node, and check the kubelet's serving certificate")
		switch {
		case first.Cause == kubeletRefuses && len(first.Servers) == 0:
			finding.Subject = cluster
			finding.Text = "the kubelet on " + nodes + " does not accept the API servers' credentials"
			finding.Next = "check the certificate apiserver-kubelet-client, and the ClusterRoleBinding of its group"
		case len(same.items) > 1 && len(first.Servers) == 1:
			finding.Subject = first.Servers[0]
			finding.Text = "its API server cannot reach the kubelets on " + nodes + effect + first.Cause
		case len(same.items) > 1:
			finding.Text = "the kubelets on " + nodes + " cannot be reached from " + from + effect + first.Cause
		}
		finding.Symptom = true
		findings = append(findings, finding)
	}
	return findings
}
