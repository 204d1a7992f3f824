package etcdbackup

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func example() Spec {
	return Spec{
		Settings: Settings{Schedule: &Schedule{Interval: time.Hour, Keep: 7}},
		Kind:     "kind", Namespace: "app", Name: "etcd", ShellImage: DefaultShellImage, WaitLimit: time.Second,
		Storage: etcdchart.Spec{Image: etcdchart.DefaultImage, Members: 1, Class: "a", Size: "1Gi"},
	}
}

func start(t *testing.T, intent access.Intent) (*kubetest.Server, access.Scope) {
	t.Helper()
	server, scope := apptest.Start(t, "uid", "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: a}}")
	apptest.ServeBuiltIns(server)
	scope.Intent = intent
	return server, scope
}

func observe(t *testing.T, scope access.Scope, spec Spec) (Observed, error) {
	t.Helper()
	return New(scope, spec).Observe(t.Context(), scope.Open(t.Context()), nil)
}

func TestTheBackupsKeepTheirStoredForms(t *testing.T) {
	assert.Equal(t, apptest.Digest(t, example().values()), "c7d1f189698fb36a")
	assert.Equal(t, example().recordName()+" "+example().backupNames()[0], "etcd-restores etcd-backup-0")
	assert.Equal(t, formatKey+" "+doneKey+" "+switchingKey, "format done switching")
	apptest.CheckRevision(t, chartRevision, []string{"4158abcd55aff72a"}, chartFiles, "chart/*.yaml", "chart/*/*")
}

func TestWhichRunsAreDrift(t *testing.T) {
	ago := func(age time.Duration) string { return time.Now().Add(-age).UTC().Format(time.RFC3339) }
	job := func(age time.Duration, settings any, status string) string {
		const object = "{apiVersion: batch/v1, kind: Job, metadata: {namespace: app, name: j%d, " +
			"creationTimestamp: %q, labels: {slipway/backup: etcd-backup-0, slipway/settings: %q}}, status: {%s}}"
		return fmt.Sprintf(object, age, ago(age), settings, status)
	}
	current := example().values()[digestValue]
	good := func(age time.Duration) string { return job(age, current, fmt.Sprintf("completionTime: %q", ago(age))) }
	bad := func(age time.Duration) string {
		return job(age, current, "conditions: [{type: Failed, status: 'True'}]")
	}
	const overdue = "no backup has succeeded within 2h0m0s"
	for name, c := range map[string]struct {
		jobs []string
		want string
	}{
		"none":                      {nil, overdue},
		"a recent one":              {[]string{good(time.Hour)}, ""},
		"an old one":                {[]string{good(3 * time.Hour)}, overdue},
		"one with other settings":   {[]string{job(0, "other", fmt.Sprintf("completionTime: %q", ago(0)))}, overdue},
		"a failure after a success": {[]string{good(time.Hour), bad(time.Minute)}, "the last backup failed"},
		"a success after a failure": {[]string{bad(time.Hour), good(time.Minute)}, ""},
		"one under way":             {[]string{good(time.Hour), job(0, current, "")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			server, scope := start(t, access.Create)
			o, err := observe(t, scope, example())
			assert.NilError(t, err)
			for _, stage := range o.PlanRelease().Stages {
				assert.NilError(t, stage[0].Do(t.Context()))
			}
			server.Put(c.jobs...)
			o, err = observe(t, scope, example())
			assert.NilError(t, err)
			plan := o.PlanRuns()
			assert.Equal(t, plan.Idle(), c.want == "")
			assert.Check(t, is.Contains(strings.Join(plan.Lines(), ""), c.want))

			server.Fail("GET /apis/batch/v1/namespaces/app/jobs", http.StatusInternalServerError)
			_, err = observe(t, scope, example())
			assert.ErrorContains(t, err, "list the backups' Jobs")
		})
	}
}

func TestWhenARestoreRuns(t *testing.T) {
	const unpack, finish = "app/etcd: unpack the snapshot", "app/etcd: switch to the restored data"
	for name, c := range map[string]struct {
		intent        access.Intent
		record, want  string
		wantIsRefused bool
	}{
		"a new ID":                    {access.Edit, "done: other", unpack, false},
		"one that is done":            {access.Edit, `done: "other\nnew"`, "", false},
		"a repair":                    {access.Repair, "", "", false},
		"a create, unconfirmed":       {access.Create, "", unpack, true},
		"a create over restored data": {access.Create, "done: new", "", false},
		"another that is half done":   {access.Edit, "switching: other", unpack, false},
		"this one half done":          {access.Edit, "switching: new", finish, false},
		"a refresh of one half done":  {access.Refresh, "switching: other", finish, false},
	} {
		t.Run(name, func(t *testing.T) {
			server, scope := start(t, c.intent)
			server.Put("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: app, name: etcd-restores}, " +
				"data: {format: '1', " + c.record + "}}")
			spec := example()
			spec.Restore = &Restore{ID: "new", Snapshot: "a.db", Claim: "etcd-backup-0"}
			o, err := observe(t, scope, spec)
			assert.NilError(t, err)
			plan, checked := o.PlanRestore(), o.CheckRestore()
			assert.Equal(t, strings.Join(plan.StepNames(), ""), c.want)
			assert.Equal(t, o.IsRestoring(), c.want != "")
			assert.Equal(t, len(checked.WithSeverity(converge.Refusal)) > 0, c.wantIsRefused)
		})
	}
}

func TestARecordThatCannotBeReadIsNotTakenForNone(t *testing.T) {
	server, scope := start(t, access.Edit)
	server.Put(
		"{apiVersion: v1, kind: ConfigMap, metadata: {namespace: app, name: etcd-restores}, data: {format: '2'}}",
	)
	_, err := observe(t, scope, example())
	assert.ErrorContains(t, err, "upgrade the provider")
	server.Fail("GET /api/v1/namespaces/app/configmaps/etcd-restores", http.StatusInternalServerError)
	_, err = observe(t, scope, example())
	assert.ErrorContains(t, err, "read ConfigMap app/etcd-restores")
}

// runScript runs one of a restore's scripts with this machine's shell, in a folder that stands in for /data.
func runScript(t *testing.T, folder, stdin, script string, arguments ...string) error {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", append([]string{"-euc", script, "sh"}, arguments...)...)
	command.Dir, command.Stdin = folder, strings.NewReader(stdin)
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func TestASwitchCanBeRunAgainFromAnyPoint(t *testing.T) {
	for _, folders := range []string{"etcd slipway-restore", "before-a-1 slipway-restore"} {
		data := t.TempDir()
		for _, name := range strings.Fields(folders) {
			assert.NilError(t, os.MkdirAll(filepath.Join(data, name, "from-"+name), 0o700))
		}
		for range 2 {
			assert.NilError(t, runScript(t, data, "", switchScript, "a"))
			assert.NilError(t, runScript(t, data, "",
				`test -d etcd/from-slipway-restore; test -d before-a-*/from-*; test "$(ls | wc -l)" -eq 2`), folders)
		}
	}
}

func TestASnapshotMustArriveWholeAndFit(t *testing.T) {
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("whole")))
	assert.NilError(t, runScript(t, t.TempDir(), "whole", receiveScript, "5", sum))
	assert.ErrorContains(t, runScript(t, t.TempDir(), "who", receiveScript, "5", sum), "did not arrive whole")
	assert.ErrorContains(t, runScript(t, t.TempDir(), "", receiveScript, fmt.Sprint(1<<60), sum), "MiB free")
}

func TestAnEmptiedVolumeDoesNotPassForOneThatIsSwitched(t *testing.T) {
	data := t.TempDir()
	assert.ErrorContains(t, runScript(t, data, "", checkUnpackedScript, "a"), "with a new id")
	assert.NilError(t, runScript(t, data, "", "touch slipway-restore.db; "+settleScript, "a"))
	assert.NilError(t, runScript(t, data, "", checkUnpackedScript, "a"))
	assert.ErrorContains(t, runScript(t, data, "", checkUnpackedScript, "b"), "with a new id")
}

func TestBackupsThatAreOffAreRemovedOnlyIfTheyAreOurOwn(t *testing.T) {
	server, scope := start(t, access.Create)
	o, err := observe(t, scope, example())
	assert.NilError(t, err)
	for _, stage := range o.PlanRelease().Stages {
		assert.NilError(t, stage[0].Do(t.Context()))
	}
	plan := func(intent access.Intent, wanted bool) *converge.Plan {
		spec := example()
		if !wanted {
			spec.Schedule = nil
		}
		scope.Intent = intent
		o, err := observe(t, scope, spec)
		assert.NilError(t, err)
		return new(o.PlanRelease())
	}
	assert.DeepEqual(
		t,
		plan(access.Refresh, false).Lines(),
		[]string{"app/etcd-backup: is installed, and its setting is off"},
	)
	assert.DeepEqual(t, plan(access.Repair, false).StepNames(), []string{"app/etcd-backup: uninstall"})

	relabel := func(change func(labels map[string]string)) {
		const name = "{apiVersion: v1, kind: Secret, " +
			"metadata: {namespace: app, name: sh.helm.release.v1.etcd-backup.v1}}"
		record := server.Get(name)
		labels := record.GetLabels()
		change(labels)
		record.SetLabels(labels)
		record.SetNamespace("app")
		text, err := record.MarshalJSON()
		assert.NilError(t, err)
		server.Put(string(text))
	}
	relabel(func(labels map[string]string) { labels[access.OwnerLabel] = "them" })
	assert.Check(t, plan(access.Edit, false).Idle(), "another resource's")
	relabel(func(labels map[string]string) {
		delete(labels, access.OwnerLabel)
		delete(labels, "slipway/format")
	})
	assert.Check(t, plan(access.Edit, false).Idle(), "one that helm has made")
	assert.Check(t, is.Contains(converge.FormatFindings(plan(access.Edit, true).WithSeverity(converge.Refusal)),
		"was not made by Slipway"))
}
