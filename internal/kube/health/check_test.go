package health

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

func TestAHealthyClusterIsReadOnce(t *testing.T) {
	w := newWorld(t)
	report := w.check()
	assert.DeepEqual(t, slices.Concat(report.Problems, report.Skipped), lines(nil))
	assert.Equal(t, report.Version.String(), "1.34.3")
	count := func(part string) int {
		return strings.Count(strings.Join(w.requests, "\n"), part)
	}
	assert.Equal(t, count("/events"), 0)
	assert.Equal(t, count("/proxy/healthz"), 3)
	assert.Equal(t, count("/leases/"), 2)
	assert.Equal(t, count("POST "), 3)
}

func TestAZeroObservationHasNoFinding(t *testing.T) {
	assert.Equal(t, len(Cluster{}.Faults(Explained{}))+len(Nodes{}.Findings("prod")), 0)
}

func TestAFailedReadIsNeverHealth(t *testing.T) {
	for path, what := range map[string]string{
		"/api/v1/nodes":                           "nodes",
		"/api/v1/pods":                            "pod sandboxes",
		"/api/v1/namespaces/kube-system/pods":     "system pods",
		"/api/v1/namespaces/kube-system/services": "the DNS Service",
		"/apis/apps/":                             "system workloads",
		"/apis/admissionregistration":             "webhooks",
		"/apis/apiregistration":                   "APIServices",
		"/apis/coordination":                      "leaders",
	} {
		t.Run(what, func(t *testing.T) {
			w := newWorld(t)
			w.refuseAll("GET "+path, http.StatusInternalServerError, "etcd is slow")
			problems := w.check().Problems
			assert.Equal(t, len(problems), 1, "%q", problems)
			assert.Check(t, strings.HasPrefix(problems[0], "API: cannot check "+what+": "), problems[0])
		})
	}
	checkExamples(t, []example{{
		"a dry run",
		func(w *world) { w.refuseAll("POST ", http.StatusInternalServerError, "etcd is slow") },
		lines{"API: cannot check admission: etcd is slow"},
	}, {
		"one that works the second time is no problem",
		func(w *world) {
			failed := false
			w.intercept = func(_ string, out http.ResponseWriter, r *http.Request) bool {
				first := !failed && strings.Contains(r.URL.Path, "/leases/")
				failed = failed || first
				return first && refuse(out, http.StatusInternalServerError, "leader changed")
			}
		},
		nil,
	}})
}

func TestAUserWithFewRights(t *testing.T) {
	allowOnly := func(w *world, paths ...string) {
		w.intercept = func(_ string, out http.ResponseWriter, r *http.Request) bool {
			allowed := r.Method == http.MethodGet && slices.Contains(append(paths, "/version", "/readyz"), r.URL.Path)
			return !allowed && refuse(out, http.StatusForbidden, `User "ann" cannot use resource "x"`)
		}
	}
	const nodes, pods = "/api/v1/nodes", "/api/v1/namespaces/kube-system/pods"
	const apiServices = "/apis/apiregistration.k8s.io/v1/apiservices"
	t.Run("is told what is skipped", func(t *testing.T) {
		w := newWorld(t)
		allowOnly(w, nodes, pods, apiServices)
		report := w.check()
		assert.DeepEqual(t, report.Problems, lines(nil))
		for _, what := range []string{"webhooks", "admission", "kubelets", "pod sandboxes", "leaders"} {
			assert.Check(t, strings.Contains(strings.Join(report.Skipped, "\n"), what), what)
		}
	})
	t.Run("must be able to list nodes", func(t *testing.T) {
		w := newWorld(t)
		allowOnly(w, pods, apiServices)
		assert.DeepEqual(t, w.check().Problems, lines{`API: cannot check nodes: User "ann" cannot use resource "x"`})
	})
}

func TestLeaders(t *testing.T) {
	const noScheduler = "kube-scheduler: has no leader, so no pod is scheduled: its Lease is not renewed"
	stale := func(w *world) { w.setLease(Scheduler, time.Now().Add(-time.Minute)) }
	checkExamples(t, []example{
		{"a Lease that is not renewed", stale, lines{noScheduler}},
		{"one from the future", func(w *world) {
			w.setLease(Scheduler, time.Now().Add(time.Hour))
		}, lines{noScheduler}},
		{"a leader whose clock is wrong leads all the same", func(w *world) {
			w.intercept = func(string, http.ResponseWriter, *http.Request) bool { stale(w); return false }
		}, nil},
		{"a Lease that is left from earlier flags", func(w *world) {
			stale(w)
			w.Put(`{apiVersion: v1, kind: Pod, status: {phase: Succeeded},
metadata: {namespace: kube-system, name: s, labels: {component: kube-scheduler}},
spec: {containers: [{name: s, command: [kube-scheduler, --leader-elect=false]}]}}`)
		}, nil},
		{"a hosted cluster shows none", func(w *world) {
			w.refuseAll("GET /apis/coordination", http.StatusNotFound, "")
		}, nil},
		{"pods that wait for it are no further finding", func(w *world) {
			stale(w)
			w.add(podOf(coreDNS, "", waiting("", time.Hour)))
		}, lines{noScheduler}},
	})
}

func TestAgesGoByTheServersClock(t *testing.T) {
	w := newWorld(t)
	w.intercept = func(_ string, out http.ResponseWriter, _ *http.Request) bool {
		out.Header().Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
		return false
	}
	assert.Check(t, w.reader().age(t.Context(), time.Now().Add(-time.Hour)).Abs() < 10*time.Second)
}

func TestAPIServices(t *testing.T) {
	unavailable := func(w *world, name, reason string) {
		w.Put(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: ` + name + `},
spec: {service: {namespace: kube-system, name: kube-dns}},
status: {conditions: [{type: Available, status: "False", reason: ` + reason + `}]}}`)
	}
	checkExamples(t, []example{
		{"those of one Service share a line", func(w *world) {
			unavailable(w, "v1.a.test", "FailedDiscoveryCheck")
			unavailable(w, "v2.a.test", "FailedDiscoveryCheck")
		}, lines{"APIService v1.a.test, v2.a.test: is unavailable: FailedDiscoveryCheck"}},
		{"one whose pod is starting is no finding", func(w *world) {
			unavailable(w, "v1.a.test", "MissingEndpoints")
			w.setEndpoint(kube.System, "kube-dns", false)
			w.add(podOf(coreDNS, "h4", unreadyFor(time.Second)))
		}, nil},
	})
}
