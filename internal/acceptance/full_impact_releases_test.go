//go:build acceptance && full

package acceptance

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

const previewNamespace = "preview"

// previewWorkers is one more template of the chart web, with a workload that cannot run twice.
const previewWorkers = `{{- with .Values.worker }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
      annotations: {note: {{ tpl . $ | toJson }}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
      - {name: worker, image: docker.io/library/busybox:1.37, command: [sleep, "9999"]}
{{- end }}
`

// releaseSnapshot is what an apply can be seen to change.
type releaseSnapshot struct {
	// versions has each object's resourceVersion, by title.
	// A Deployment has its generation, since its status moves its resourceVersion.
	versions map[string]string
	// pods has the UIDs of each Deployment's pods, by its title.
	pods map[string][]string
}

func (g ground) snapshotOfRelease(t *testing.T) releaseSnapshot {
	t.Helper()
	s := releaseSnapshot{versions: map[string]string{}, pods: map[string][]string{}}
	const versions = `get deployments,services,configmaps,secrets -l app.kubernetes.io/managed-by=Helm --no-headers ` +
		`-o custom-columns=K:.kind,N:.metadata.name,V:.metadata.resourceVersion,G:.metadata.generation`
	for line := range strings.Lines(g.kubectl(t, previewNamespace, versions)) {
		fields := strings.Fields(line)
		title := fields[0] + " " + previewNamespace + "/" + fields[1]
		s.versions[title] = fields[2]
		if fields[0] == "Deployment" {
			s.versions[title] = fields[3]
		}
	}
	const pods = `get pods --no-headers ` +
		`-o custom-columns=A:.metadata.labels.app,U:.metadata.uid,D:.metadata.deletionTimestamp`
	for line := range strings.Lines(g.kubectl(t, previewNamespace, pods)) {
		if fields := strings.Fields(line); fields[2] == "<none>" {
			title := "Deployment " + previewNamespace + "/" + fields[0]
			s.pods[title] = append(s.pods[title], fields[1])
		}
	}
	return s
}

// changesTo words the differences as lines of impact. A workload has rolled if it has pods, and none of the old ones.
func (s releaseSnapshot) changesTo(after releaseSnapshot) []string {
	var lines []string
	all := maps.Clone(s.versions)
	maps.Copy(all, after.versions)
	for title := range all {
		switch was, is := s.versions[title], after.versions[title]; {
		case was == "":
			lines = append(lines, "create "+title)
		case is == "":
			lines = append(lines, "delete "+title)
		case was != is:
			lines = append(lines, "update "+title)
		}
		survives := func(uid string) bool { return slices.Contains(after.pods[title], uid) }
		if s.pods[title] != nil && after.pods[title] != nil && !slices.ContainsFunc(s.pods[title], survives) {
			lines = append(lines, "roll "+title)
		}
	}
	slices.Sort(lines)
	return lines
}

// plannedReleaseImpact saves a plan of one resource, and returns its impact as a policy would read it.
func (w *workspace) plannedReleaseImpact(t *testing.T) []string {
	t.Helper()
	w.must(t, "plan", "-out=saved.tfplan")
	var shown struct {
		Changes []struct {
			Change struct {
				After struct{ Impact *[]string }
			}
		} `json:"resource_changes"`
	}
	assert.NilError(t, json.Unmarshal([]byte(w.must(t, "show", "-json", "saved.tfplan")), &shown))
	assert.Assert(t, len(shown.Changes) == 1 && shown.Changes[0].Change.After.Impact != nil, "the impact is not known")
	return *shown.Changes[0].Change.After.Impact
}

// applyAsPreviewed holds the plan's impact against what its apply does, in both directions. It returns the impact.
func (g ground) applyAsPreviewed(t *testing.T, w *workspace) []string {
	t.Helper()
	before, impact := g.snapshotOfRelease(t), w.plannedReleaseImpact(t)
	w.repair(t)
	var said []string
	for _, line := range impact {
		if action, _, _ := strings.Cut(line, ";"); !strings.HasPrefix(action, "interrupt ") {
			said = append(said, action)
		}
	}
	slices.Sort(said)
	assert.DeepEqual(t, said, before.changesTo(g.snapshotOfRelease(t)))
	return impact
}

func TestFullImpactOfReleases(t *testing.T) {
	one := useHosts(t, "h10")
	cluster := newWorkspace(t, layout{members: one, servers: one, plane: "allow_workloads = true", more: groundOutputs})
	cluster.apply(t)
	g := groundOf(t, cluster, "h10")
	w := g.workspace(t, g.release("web", previewNamespace, ""))
	w.put(t, "web/templates/worker.yaml", previewWorkers)
	assert.DeepEqual(t, w.plannedReleaseImpact(t), []string{"create release preview/web"})
	w.repair(t)

	const (
		web, worker = "Deployment preview/web", "Deployment preview/worker"
		gap         = "interrupt " + worker + "; its pods stop before the new ones start"
		page        = "update ConfigMap preview/web"
	)
	change := func(name, settings string, want ...string) {
		t.Run(name, func(t *testing.T) {
			w.write(t, g.release("web", previewNamespace, settings))
			assert.Equal(t, strings.Join(g.applyAsPreviewed(t, w), "\n"), strings.Join(want, "\n"))
		})
	}
	change("a setting that makes no revision", `wait_timeout = "4m"`)
	change("a value that nothing uses", values(`unused = 1`))
	change("a ConfigMap", values(`greeting = "a"`), page)
	change("more replicas", values(`greeting = "a", replicas = 2`), "update "+web+"; its replicas go from 1 to 2")
	change("a pod template", values(`greeting = "a", replicas = 2, script = "exec sleep 9999"`),
		"roll "+web, "update "+web)
	change("a new workload", values(`worker = "a"`),
		"roll "+web, page, "update "+web+"; its replicas go from 2 to 1", "create "+worker)
	const random = `worker = "{{ randAlphaNum 9 }}"`
	change("a workload that cannot run twice", values(random), gap, "roll "+worker, "update "+worker)
	change("a random text rolls at every upgrade", values(random+`, unused = 2`), gap, "roll "+worker, "update "+worker)
	change("a dropped workload", "", "delete "+worker)

	t.Run("secret values", func(t *testing.T) {
		secret := func(password, version string) string {
			return `secret_values_wo = ["password: ` + password + `"]` +
				"\nsecret_values_wo_version = " + version + "\n"
		}
		w.write(t, g.release("web", previewNamespace, secret("first-secret", "1")))
		assert.DeepEqual(t, g.applyAsPreviewed(t, w), []string{"update Secret preview/web"})
		w.write(t, g.release("web", previewNamespace, secret("first-secret", "1")+values(`greeting = "b"`)))
		assert.DeepEqual(t, g.applyAsPreviewed(t, w), []string{page})
		w.write(t, g.release("web", previewNamespace, secret("second-secret", "2")+values(`greeting = "b"`)))
		assert.DeepEqual(t, g.applyAsPreviewed(t, w),
			[]string{"update Secret preview/web; only if a secret value that it uses has changed"})
		lacks(t, "the state", w.read(t, "terraform.tfstate"), "second-secret")
		w.change(t, g.release("web", previewNamespace, ""))
	})
	t.Run("an edited template", func(t *testing.T) {
		w.edit(t, "web/templates/web.yaml", "ports: [{port: 80}]", "ports: [{port: 80, name: http}]")
		assert.DeepEqual(t, g.applyAsPreviewed(t, w), []string{"update Service preview/web"})
	})
	t.Run("a destroy", func(t *testing.T) {
		contains(t, w.must(t, "plan", "-destroy"),
			"delete ConfigMap preview/web", "delete "+web, "delete Secret preview/web", "delete Service preview/web")
		w.must(t, "destroy", "-auto-approve")
		assert.Equal(t, len(g.snapshotOfRelease(t).versions), 0, "the objects that are left")
	})
}
