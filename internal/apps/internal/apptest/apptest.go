// Package apptest helps the applications' unit tests.
package apptest

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

// Start runs a stand-in for a cluster with that UID, and returns the scope of a destroy in it.
func Start(t *testing.T, uid string, objects ...string) (*kubetest.Server, access.Scope) {
	t.Helper()
	server := kubetest.Start(t, objects...)
	server.Put("{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, uid: " + uid + "}}")
	target := access.Target{KubeconfigPath: server.Kubeconfig}
	return server, access.Scope{Target: target, UID: uid, Owner: "us", Intent: access.Delete}
}

// Digest sums up values as a release's settings digest does.
func Digest(t *testing.T, values chart.Values) string {
	t.Helper()
	encoded, err := json.Marshal(values)
	assert.NilError(t, err)
	return chart.Digest(string(encoded))
}

// CheckRevision fails when the files that match the patterns have changed, and their revision has not.
// Digests has one entry for each revision so far.
// A change that renders the same objects for all earlier settings replaces the last entry, with a test that shows it.
func CheckRevision(t *testing.T, revision int, digests []string, files fs.FS, patterns ...string) {
	t.Helper()
	var contents []string
	for _, pattern := range patterns {
		names, err := fs.Glob(files, pattern)
		assert.Assert(t, err == nil && len(names) > 0, "no file matches %s", pattern)
		for _, name := range names {
			content, err := fs.ReadFile(files, name)
			assert.NilError(t, err)
			contents = append(contents, name, strings.ReplaceAll(string(content), "\r\n", "\n"))
		}
	}
	if got := chart.Digest(contents...); len(digests) != revision || digests[revision-1] != got {
		t.Errorf("%s are not those of revision %d: raise it, so that the change reaches what is installed, "+
			"and append %q to its digests", patterns, revision, got)
	}
}

// ServeBuiltIns has the server serve the built-in kinds that the applications make.
func ServeBuiltIns(server *kubetest.Server) {
	const rbac = "rbac.authorization.k8s.io/v1"
	serve := func(api, namespace string, kinds ...string) {
		for _, kind := range kinds {
			server.Serve(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q}}", api, kind, namespace))
		}
	}
	serve("v1", "any", "ServiceAccount", "ConfigMap", "Service", "Pod", "PersistentVolumeClaim")
	serve("v1", "", "Node", "PersistentVolume")
	serve("apps/v1", "any", "Deployment", "StatefulSet", "ReplicaSet")
	serve("batch/v1", "any", "CronJob", "Job")
	serve("policy/v1", "any", "PodDisruptionBudget")
	serve("networking.k8s.io/v1", "any", "NetworkPolicy")
	serve("storage.k8s.io/v1", "", "StorageClass")
	serve(rbac, "any", "Role", "RoleBinding")
	serve(rbac, "", "ClusterRole", "ClusterRoleBinding")
}

// Baseline is what a refresh keeps of a cluster that serves the built-in kinds.
func Baseline(t *testing.T) json.RawMessage {
	t.Helper()
	server, scope := Start(t, "any")
	ServeBuiltIns(server)
	return release.CapabilitiesBaseline(scope.Open(t.Context()).Catalog)
}

// Apply runs the loop, and returns the names of its steps, without the proof.
func Apply[O any](t *testing.T, system converge.System[O]) (steps []string) {
	t.Helper()
	_, left, err := converge.Run(t.Context(), system, converge.Options{Parallel: 1, Progress: func(line string) {
		if step, started := strings.CutSuffix(line, ": started"); started {
			steps = append(steps, step)
		}
	}})
	assert.NilError(t, err, steps)
	assert.Check(t, is.Len(left.Lines(), 0))
	return steps[:len(steps)-1]
}

// Drift returns the lines of a refresh.
func Drift[O any](t *testing.T, system converge.System[O]) []string {
	t.Helper()
	_, plan, err := converge.ObserveAndCompare(t.Context(), system)
	assert.NilError(t, err)
	return plan.Lines()
}
