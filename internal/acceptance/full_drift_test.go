//go:build acceptance && full

package acceptance

import (
	"fmt"
	"slices"
	"testing"
)

// TestFullDriftOfFiveHosts repairs each kind of drift on its own. `make test` repairs ten in one apply.
func TestFullDriftOfFiveHosts(t *testing.T) {
	all := useHosts(t, "h1", "h2", "h3", "h4", "h5")
	config := fiveHosts()
	config.pool = poolSettings
	w := newWorkspace(t, config)
	w.change(t, config)
	w.expectRepairs(t, slices.Concat(controlPlaneTamperings(), nodeTamperings()))
	t.Run("ten plans are empty after a reboot of every host", func(t *testing.T) {
		lab(t, append([]string{"stop"}, all...)...)
		lab(t, append([]string{"start"}, all...)...)
		for _, name := range config.servers {
			until(t, name, "kubectl get --raw /readyz && ss -lnt | grep -c ':1025[79] ' | grep -qx 2")
		}
		for _, name := range all {
			until(t, name, "pidof kube-router && pidof kube-proxy")
		}
		on(t, "h1", "kubectl wait --timeout=3m --for=condition=Ready node --all")
		for range 10 {
			w.expectEmptyPlan(t)
		}
	})
}

func TestFullDriftOfEtcdThatAnApplyDoesNotRepair(t *testing.T) {
	config := threeMembers(t)
	w := newWorkspace(t, config)
	w.change(t, config)
	expectLasting := func(t *testing.T, line string) {
		t.Helper()
		w.expectDrift(t, line)
		contains(t, w.must(t, "apply", "saved.tfplan"), "Not repaired")
		w.expectDrift(t, line)
	}
	t.Run("rule 4: a stranger in the member list is only reported", func(t *testing.T) {
		on(t, "h6", "until etcdctl member add x --learner --peer-urls=https://10.77.0.19:2380; do sleep 0.5; done")
		expectLasting(t,
			"prod: the member list holds a stranger, https://10.77.0.19:2380; want only the declared members")
		on(t, "h6", `etcdctl member remove "$(etcdctl member list | grep 10.77.0.19 | cut -d , -f 1)"`)
	})
	t.Run("rule 4: a CORRUPT alarm is only reported", func(t *testing.T) {
		alarm(t, "h6", "CORRUPT")
		expectLasting(t, "h6: etcd has a CORRUPT alarm; want none")
		on(t, "h6", "etcdctl alarm disarm")
	})
	t.Run("rule 5: an unreachable host stays, and fails only a change that it must take", func(t *testing.T) {
		on(t, "h8", follower)
		lab(t, "stop", "h8")
		expectLasting(t, "h8: unreachable at 10.77.0.18:22")
		changed := config
		changed.etcd = `log_level = "warn"`
		w.write(t, changed)
		w.expectRefusal(t, "h8: unreachable")
	})
	t.Run("rule 6: with a member in maintenance, no healthy one is restarted", func(t *testing.T) {
		away := config
		away.host = map[string]string{"h8": "maintenance = true"}
		w.change(t, away)
		contains(t, w.expectEmptyPlan(t), "h8: is in maintenance")
		away.etcd = `log_level = "warn"`
		w.write(t, away)
		w.expectRefusal(t, "1 of 3 members would be up, and quorum is 2")
	})
	t.Run("rule 11: a rebuilt host is refused until its key is accepted, and then rejoins", func(t *testing.T) {
		lab(t, "start", "h8")
		w.change(t, config)
		on(t, "h8", follower)
		lab(t, "wipe", "h8") // This also forgets the key in known_hosts, so only the state has it.
		expectLasting(t, "h8: host key changed from SHA256:… to SHA256:…")
		on(t, "h8", "test ! -e /var/lib/slipway")
		config.host = map[string]string{
			"h8": fmt.Sprintf("host_key = %q", on(t, "h8", "cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub")),
		}
		w.change(t, config)
		on(t, "h8", "etcdctl endpoint health --cluster")
	})
}
