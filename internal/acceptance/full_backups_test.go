//go:build acceptance && full

package acceptance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

const volumes = "/var/lib/slipway-volumes/"

// backUpByHand runs a backup as the guide says, and returns the name of its snapshot.
func backUpByHand(t *testing.T, host, namespace, cronJob string) string {
	t.Helper()
	kubectl := "kubectl -n " + namespace + " "
	on(t, host, kubectl+"create job by-hand --from=cronjob/"+cronJob+"; "+
		kubectl+"wait job/by-hand --for=condition=Complete --timeout=3m")
	return on(t, host, kubectl+"logs job/by-hand -c prune | head -n 1")
}

func restoreFrom(id, snapshot, claim string) string {
	if claim == "" {
		return fmt.Sprintf("restore {\nid = %q\nsnapshot = %q\n}\n", id, snapshot)
	}
	return fmt.Sprintf("restore {\nid = %q\nsnapshot = %q\nclaim = %q\n}\n", id, snapshot, claim)
}

// download copies a host's file to the workspace.
func (w *workspace) download(t *testing.T, host, file, name string) {
	t.Helper()
	content, err := labCommand("exec", host, "--", "cat", file).Output()
	assert.NilError(t, err)
	w.put(t, name, string(content))
}

func TestFullBackups(t *testing.T) {
	g := newFleet(t, "allow_workloads = true", "h10")["h10"]
	t.Run("Kuboard", g.testKuboardBackups)
	t.Run("Karmada comes back from a snapshot and its CAs, after all else is lost", g.testKarmadaRecovery)
}

func (g ground) testKuboardBackups(t *testing.T) {
	const (
		claim  = "kuboard-etcd-backup-0"
		folder = volumes + "kuboard/" + claim
		// The command is text: neither Kubernetes nor a second shell expands any of it.
		shipping = `backup {
  interval = "1m"
  keep = 2
  after_command = "test ! -e /backups/full; cp \"$SNAPSHOT\" /backups/shipped; echo '$(KEEP)' \"$BUCKET\" >/backups/to"
  after_secret = "bucket"
}
`
	)
	declare := func(blocks string) hcl { return g.kuboard(30080, `storage { local_nodes = ["h10"] }`+"\n"+blocks) }
	note := g.endpoint(30080) + "/stand-in/note"
	write := func(t *testing.T, text string) { fetch(t, http.MethodPut, note, strings.NewReader(text)) }
	expect := func(t *testing.T, text string) { assert.Equal(t, fetch(t, http.MethodGet, note, nil), text) }
	w := g.workspace(t, declare(""))
	w.apply(t)
	write(t, "saved")
	g.kubectl(t, "kuboard", "create secret generic bucket --from-literal=BUCKET=far-away")

	step(t, "a new backup is proved by a run, and restarts nothing", func(t *testing.T) {
		const containers = "get pods -l '!job-name' -o jsonpath='{..containerID}'"
		pods := func() string { return g.kubectl(t, "kuboard", containers) }
		before := pods()
		contains(t, w.change(t, declare(shipping)), claim+": run a backup: done")
		assert.Equal(t, pods(), before, "what runs")
		assert.Equal(t, on(t, g.server, "cat "+folder+"/to"), "$(KEEP) far-away")
		assert.Equal(t, on(t, g.server, "stat -c %a "+folder+" "+folder+"/etcd-* | sort -u | xargs"), "600 700")
	})
	step(t, "a scheduled run that fails is drift, and its repair keeps the newest", func(t *testing.T) {
		on(t, g.server, "touch "+folder+"/full")
		until(t, g.server, "kubectl -n kuboard get jobs | grep -q Failed")
		w.expectDrift(t, "CronJob kuboard/"+claim+": the last backup failed in after-command; see kubectl logs …")
		w.expectFailure(t, "apply -auto-approve", "it has failed, in after-command")
		on(t, g.server, "rm "+folder+"/full")
		w.apply(t)
		w.expectEmptyPlan(t)
		assert.Equal(t, on(t, g.server, "ls "+folder+" | grep -c '^etcd-'"), "2", "the snapshots")
	})
	w.change(t, declare("backup {}"))
	w.download(t, g.server, folder+"/shipped", "saved.db")
	snapshot := backUpByHand(t, g.server, "kuboard", claim)
	write(t, "later")

	t.Run("a bad snapshot is refused, and nothing stops", func(t *testing.T) {
		w.put(t, "short.db", w.read(t, "saved.db")[:5000])
		on(t, g.server, "etcdctl snapshot save /tmp/cluster.db")
		w.download(t, g.server, "/tmp/cluster.db", "cluster.db")
		for file, cause := range map[string]string{
			"missing.db": "does not exist", "short.db": "is cut short", "cluster.db": "was written by etcd 3.6",
		} {
			w.write(t, declare("backup {}\n"+restoreFrom("bad", file, "")))
			w.expectRefusal(t, "the snapshot "+file+" "+cause)
		}
		w.write(t, declare("backup {}\n"+restoreFrom("bad", "missing.db", claim)))
		w.expectFailure(t, "apply -auto-approve", "there is no such file; the claim has:", snapshot)
		expect(t, "later")
	})
	step(t, "a restore from a claim runs once, and keeps what it replaces", func(t *testing.T) {
		restored := declare("backup {}\n" + restoreFrom("first", snapshot, claim))
		w.write(t, restored)
		contains(t, w.must(t, "plan"), "This apply restores a snapshot", "StatefulSet kuboard/kuboard-etcd")
		t.Log(finished(w.change(t, restored)))
		expect(t, "saved")
		on(t, g.server, "test -f "+volumes+"kuboard/data-kuboard-etcd-0/before-first-*/member/snap/db")
		write(t, "later")
		w.change(t, declare("backup {}"))
		lacks(t, "the apply", w.change(t, restored), "unpack")
		expect(t, "later")
	})
	step(t, "a restore from this machine is finished after a kill at each step", func(t *testing.T) {
		w.write(t, declare("backup {}\n"+restoreFrom("second", "saved.db", "")))
		assert.Check(t, w.killAtEveryStep(t, "apply -auto-approve", func() {}) >= 3)
		w.expectEmptyPlan(t)
		expect(t, "saved")
		assert.Equal(t, g.kubectl(t, "kuboard", "get pods -l slipway/restore -o name"), "", "the restore's pods")
	})
	step(t, "one that has stopped etcd is finished even if its block is taken out", func(t *testing.T) {
		write(t, "later")
		w.write(t, declare("backup {}\n"+restoreFrom("third", "saved.db", "")))
		stopping := func(_, _, step string) bool { return step == "stop etcd and its clients" }
		struck, out, _ := w.interruptAt(t, "apply -auto-approve", 500*time.Millisecond, stopping, kill)
		assert.Assert(t, struck, out)
		w.write(t, declare("backup {}"))
		contains(t, strings.Join(w.drift(t), "\n"), `the restore "third" has not been finished`)
		w.repair(t)
		expect(t, "saved")
	})
	w.must(t, "destroy", "-auto-approve")
	assert.Equal(t, g.kubectl(t, "kuboard", "get cronjobs -o name"), "", "the CronJobs")
	on(t, g.server, "test -f "+folder+"/"+snapshot)
}

func (g ground) testKarmadaRecovery(t *testing.T) {
	const claim = "karmada-etcd-backup-0"
	declare := func(blocks string) hcl {
		return g.byKubeconfig().config("%s", hubAt(g.server, "local.cluster", blocks))
	}
	s := karmadaScene{hub: newWorkspace(t, declare("backup {}"))}
	s.hub.apply(t)
	s.takeHub(t)
	s.api.kubectl(t, "create configmap precious")
	snapshot := backUpByHand(t, g.server, "karmada-system", claim)
	s.hub.download(t, g.server, volumes+"karmada-system/"+claim+"/"+snapshot, "saved.db")
	authorities := g.kubectl(t, "karmada-system", "get secret karmada-authorities -o yaml")

	s.hub.must(t, "destroy", "-auto-approve")
	on(t, g.server, "kubectl delete namespace karmada-system; "+
		"kubectl get pv -o name | grep karmada | xargs kubectl delete; rm -r "+volumes+"karmada-system")

	s.hub.write(t, declare("backup {}\n"+restoreFrom("lost", "saved.db", "")))
	s.hub.expectRefusal(t, "is of a Karmada with other CAs", "SLIPWAY_CONFIRM_RESTORE=lost")
	feed(t, g.server, "kubectl create namespace karmada-system; kubectl create -f -", authorities)
	s.hub.env = []string{"SLIPWAY_CONFIRM_RESTORE=lost"}
	s.hub.apply(t)
	t.Log(finished(s.hub.progress()))
	s.hub.expectEmptyPlan(t)
	// This is the kubeconfig from before.
	s.api.kubectl(t, "get configmap precious")

	// A snapshot of an etcd that has lost its data must not push the good ones out.
	on(t, g.server, "rm -r "+volumes+"karmada-system/data-karmada-etcd-0/etcd; "+
		"kubectl -n karmada-system delete pod karmada-etcd-0")
	g.kubectl(t, "karmada-system", "create job empty --from=cronjob/"+claim)
	g.kubectl(t, "karmada-system", "wait job/empty --for=condition=Failed --timeout=3m")
	contains(t, g.kubectl(t, "karmada-system", "logs job/empty -c store"), "etcd has lost its data")
	// The same edit gives the aggregated API server another image, before which a backup is taken.
	withUpgrade := strings.Replace(declare("backup {}\n"+restoreFrom("emptied", "saved.db", "")).String(),
		`"1.18.2"`, `"1.19.2"`, 1)
	s.hub.change(t, hcl(withUpgrade))
	s.api.kubectl(t, "get configmap precious")
}
