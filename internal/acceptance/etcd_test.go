//go:build acceptance

package acceptance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"gotest.tools/v3/assert"
)

// threeMembers has hosts that no test of a whole cluster uses.
func threeMembers(t *testing.T) layout { return layout{members: useHosts(t, "h6", "h7", "h8")} }

// TestSmallClusters has h6 to h10, and runs beside TestLargeClusters.
func TestSmallClusters(t *testing.T) {
	t.Parallel()
	t.Run("KubeKey report: a leftover unit and binary with no env file and no data install cleanly", testKubeKeyReport)
	t.Run("etcd settings", testEtcdSettings)
	t.Run("etcd drift", testEtcdDrift)
	t.Run("etcd create and destroy survive a kill at every step", testEtcdKills)
	t.Run("a host's first boot", testFirstBoot)
	t.Run("a program crosses the link once", testProgramCrossesTheLinkOnce)
	t.Run("preflight names every cause at once, and touches nothing", testPreflight)
	t.Run("a wrong checksum installs nothing", testWrongChecksum)
	t.Run("rule 1: with all data gone, no empty cluster starts", testRule1)
	t.Run("rule 2: a renamed resource, and an adopted one", testRule2)
	t.Run("rule 2: an old copy of the state changes and destroys nothing", testOldState)
	t.Run("rule 3: apply does no more than the plan showed", testRule3)
	t.Run("rule 9: two applies at once", testRule9)
	t.Run("one host is everything, on 1.22.4 under OpenTofu", testAllInOne)
	t.Run("input past a limit is refused, under a memory cap", testLimits)
	t.Run("every example is valid", testExamples)
}

func emptyAfterwards() resource.ConfigPlanChecks {
	return resource.ConfigPlanChecks{PostApplyPostRefresh: []plancheck.PlanCheck{plancheck.ExpectEmptyPlan()}}
}

// builtProvider has terraform-plugin-testing use the provider that make built, as Terraform installs it.
var builtProvider = map[string]resource.ExternalProvider{"slipway": {Source: "slipway/slipway"}}

func testKubeKeyReport(t *testing.T) {
	config := threeMembers(t)
	feed(t, "h7",
		`cat >/etc/systemd/system/etcd.service
printf '#!/bin/sh\necho "etcd Version: 3.4.13"\n' >/usr/local/bin/etcd; chmod 755 /usr/local/bin/etcd
systemctl enable -q etcd; systemctl start --no-block etcd`,
		"[Service]\nType=notify\nEnvironmentFile=/etc/etcd.env\nExecStart=/usr/local/bin/etcd\nRestart=always\n"+
			"RestartSec=1\n[Install]\nWantedBy=multi-user.target\n")
	resource.Test(t, resource.TestCase{ExternalProviders: builtProvider, Steps: []resource.TestStep{
		{
			Config:           config.String(),
			ConfigPlanChecks: emptyAfterwards(),
			Check:            resource.TestCheckResourceAttr("slipway_etcd_cluster.main", "drift.#", "0"),
		},
		{
			PreConfig: func() {
				on(t, "h6", "etcdctl put greeting hello")
				assert.Equal(t, on(t, "h7", "etcdctl get --print-value-only greeting"), "hello", "the value on h7")
				contains(t,
					on(t, "h7", "cat /var/lib/slipway/replaced/usr/local/bin/etcd.* "+
						"/var/lib/slipway/replaced/etc/systemd/system/etcd.service.*"),
					"3.4.13", "Type=notify")
				on(t, "h7", "rm /etc/etcd.env")
			},
			RefreshState:       true,
			ExpectNonEmptyPlan: true,
			Check: resource.TestCheckResourceAttr("slipway_etcd_cluster.main", "drift.0",
				"h7: /etc/etcd.env is missing"),
		},
		{Config: config.String(), ConfigPlanChecks: emptyAfterwards()},
	}})
	contains(t, on(t, "h7", "ls -d /var/lib/etcd*/member; stat -c %a /var/lib/etcd*"), "/var/lib/etcd.slipway-aside-",
		"700")
	assert.Equal(t, on(t, "h7", "ls /etc/ssl/etcd/ssl"), "", "the keys left by destroy")
}

func testEtcdSettings(t *testing.T) {
	config := threeMembers(t)
	const fixed = "data_dir = \"/srv/数据/etcd\"\nclient_port = 12379\npeer_port = 12380\n"
	config.etcd = fixed + `election_timeout = 2500
heartbeat_interval = 200
compaction_retention = "8"
snapshot_count = 20000
metrics = "extensive"
quota_backend_bytes = 4294967296
max_request_bytes = 2097152
max_snapshots = 3
max_wals = 4
log_level = "warn"
extra_env = { NOTE = "it's \"$(touch /tmp/ran)\" 100% ` + "`id`" + ` \\ 好" }`
	w := newWorkspace(t, config)
	w.change(t, config)
	const note = "it's \"$(touch /tmp/ran)\" 100% `id` \\ 好"
	assert.Equal(t, on(t, "h6", `printf %s "$NOTE"; test ! -e /tmp/ran`), note, "NOTE in a shell")
	contains(t, on(t, "h6", `tr '\0' '\n' </proc/$(pidof etcd)/environ; ls /srv/数据/etcd`),
		"NOTE="+note, "ETCD_ELECTION_TIMEOUT=2500", "ETCD_QUOTA_BACKEND_BYTES=4294967296", "ETCD_MAX_WALS=4", "member")
	if _, err := try("h6", "unset ETCDCTL_CERT ETCDCTL_KEY; etcdctl --command-timeout=1s get x", ""); err == nil {
		t.Error("a client without a certificate was let in")
	}

	t.Run("a setting that etcd rejects stops at the first member, and says why", func(t *testing.T) {
		config.etcd = fixed + `extra_env = { ETCD_TLS_MIN_VERSION = "TLS9" }`
		w.write(t, config)
		w.expectFailure(t, "apply -auto-approve", "restart etcd", "etcd keeps exiting", "TLS9",
			"The change was taken back", "Next:")
		reached := 0
		for _, name := range config.members {
			if on(t, name, `echo "${ETCD_TLS_MIN_VERSION:-}"`) != "" {
				reached++
			}
		}
		if reached != 0 {
			t.Errorf("the setting has stayed on %d members, want it taken back", reached)
		}
		on(t, "h6", "etcdctl endpoint health --cluster")
	})
	t.Run("a variable that etcd would ignore is refused", func(t *testing.T) {
		config.etcd = fixed + `extra_env = { ETCD_TLS_MIN_VERSON = "TLS1.3", ETCD_ENABLE_PPROF = "false" }`
		w.write(t, config)
		w.expectRefusal(t, "etcd v3.6.17 would ignore ETCD_TLS_MIN_VERSON")
	})
	t.Run("the verdict is the same when etcd exits before systemd has finished starting it", func(t *testing.T) {
		const slowRemoval = `#!/bin/sh
case $* in *etcd-ticket*) sleep 1 ;; esac
exec /bin/rm.real "$@"`
		for _, name := range config.members {
			on(t, name, "mv /bin/rm /bin/rm.real; echo '"+slowRemoval+"' >/bin/rm; chmod 755 /bin/rm")
			t.Cleanup(func() { on(t, name, "mv /bin/rm.real /bin/rm") })
		}
		config.etcd = fixed + `extra_env = { ETCD_TLS_MIN_VERSION = "TLS8" }`
		w.write(t, config)
		w.expectFailure(t, "apply -auto-approve", "etcd keeps exiting", "TLS8", "Next:")
	})
	t.Run("changed settings roll out one member at a time", func(t *testing.T) {
		config.etcd = fixed + `log_level = "info"`
		steps := regexp.MustCompile(`restart etcd: (started|done)`).FindAllString(w.change(t, config), -1)
		assert.Equal(t, strings.Join(steps, ","), strings.Repeat(",restart etcd: started,restart etcd: done", 3)[1:],
			"the order of restarts")
	})
}

func testPreflight(t *testing.T) {
	config := threeMembers(t)
	on(t, "h6",
		"mkdir -p /var/lib/etcd/member; echo theirs >/var/lib/etcd/member/db; ip address add 10.77.0.99/24 dev eth0")
	on(t, "h7", "systemd-run -q /usr/sbin/sshd -D -p 2380; until ss -lnt | grep -q :2380; do sleep 0.1; done")
	config.members = hosts("h6 h7 h8 h89")
	w := newWorkspace(t, config)
	causes := []string{
		"h6: /var/lib/etcd is not empty (member)",
		"h7: port 2380 is in use by sshd",
		"10.77.0.99 is the same machine as h6",
	}
	contains(t, w.must(t, "plan"), append(causes, "Apply will refuse", "An even number of members")...)
	w.expectRefusal(t, causes...)
	assert.Equal(t, on(t, "h6", "cat /var/lib/etcd/member/db"), "theirs", "what h6 holds")
	on(t, "h8", "test ! -e /var/lib/slipway; test ! -e /usr/local/bin/etcd")
}

func testWrongChecksum(t *testing.T) {
	mirror := t.TempDir()
	release := filepath.Join(mirror, "github.com/etcd-io/etcd/releases/download/v3.6.17")
	archive := "etcd-v3.6.17-linux-" + runtime.GOARCH + ".tar.gz"
	err := errors.Join(os.MkdirAll(release, 0o700),
		os.WriteFile(filepath.Join(release, archive), []byte("tampered"), 0o600),
		os.WriteFile(filepath.Join(release, "SHA256SUMS"), []byte(strings.Repeat("0", 64)+"  "+archive+"\n"), 0o600))
	assert.NilError(t, err)
	config := layout{members: useHosts(t, "h6"), provider: fmt.Sprintf("artifacts { source = %q }", mirror)}
	w := newWorkspace(t, config)
	w.expectFailure(t, "apply -auto-approve", "h6: configure etcd", strings.Repeat("0", 64))
	on(t, "h6", "test ! -e /usr/local/bin/etcd")
	ca := on(t, "h6", "cat /etc/ssl/etcd/ssl/ca.pem")
	config.provider = ""
	w.change(t, config)
	assert.Equal(t, on(t, "h6", "cat /etc/ssl/etcd/ssl/ca.pem"), ca, "the CA after the second attempt")
}
