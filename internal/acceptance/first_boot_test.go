//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// standInCloudInit plays cloud-init's last stage. It runs until the test makes /run/finish.
// Then it makes new host keys, and ends with an error.
const standInCloudInit = `cat >/usr/local/sbin/stand-in <<'END'
until [ -e /run/finish ]; do sleep 0.1; done
rm /etc/ssh/ssh_host_*
ssh-keygen -A
systemctl restart ssh
echo '{"v1": {"errors": ["a module failed"]}}' >/run/cloud-init/result.json
exit 1
END
cat >/etc/systemd/system/cloud-final.service <<'END'
[Service]
Type=oneshot
ExecStart=/bin/sh /usr/local/sbin/stand-in
[Install]
WantedBy=multi-user.target
END
echo 'd /run/cloud-init' >/etc/tmpfiles.d/stand-in.conf
systemctl enable -q cloud-final`

// running is a command of Terraform's that goes on while the test acts.
type running struct {
	w      *workspace
	output strings.Builder
	ended  chan struct{}
	err    error
}

func (w *workspace) begin(t *testing.T, args ...string) *running {
	t.Helper()
	r := &running{w: w, ended: make(chan struct{})}
	process := w.command(args...)
	process.Stdout, process.Stderr = &r.output, &r.output
	assert.NilError(t, process.Start())
	go func() {
		r.err = process.Wait()
		close(r.ended)
	}()
	t.Cleanup(func() {
		_ = process.Process.Kill()
		<-r.ended
	})
	return r
}

// reaches waits until the progress log has a text that many times.
func (r *running) reaches(t *testing.T, text string, times int) {
	t.Helper()
	for limit := time.After(time.Minute); strings.Count(r.w.progress(), text) < times; {
		select {
		case <-r.ended:
			t.Fatalf("it ended before %q:\n%s\n%s", text, verdict(r.output.String()), r.w.progress())
		case <-limit:
			t.Fatalf("it has not reached %q:\n%s", text, r.w.progress())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (r *running) succeeds(t *testing.T) string {
	t.Helper()
	<-r.ended
	assert.NilError(t, r.err, "%s\n%s", verdict(r.output.String()), r.w.progress())
	return r.output.String()
}

func journalCount(t *testing.T, name, filter, text string) int {
	t.Helper()
	return strings.Count(on(t, name, "journalctl --sync; journalctl -q -o cat "+filter), text)
}

func sudoRuns(t *testing.T, name string) int {
	t.Helper()
	return journalCount(t, name, "-t sudo", "COMMAND=")
}

func testFirstBoot(t *testing.T) {
	t.Run("a host that boots during the apply becomes a member", testHostThatBoots)
	t.Run("slipway_host waits if it is told to", testHostSourceWaits)
	t.Run("what time cannot mend is not waited for", testFailuresThatAreFinal)
	t.Run("every lock of apt and dpkg is waited for", testPackageLocks)
}

func testHostThatBoots(t *testing.T) {
	config := layout{members: useHosts(t, "h6"), provider: `ssh { connect_timeout = "2s" }`}
	w := newWorkspace(t, config)
	on(t, "h6", standInCloudInit)
	lab(t, "stop", "h6")
	contains(t, w.must(t, "plan", "-out=saved.tfplan"), "h6: unreachable")
	assert.Equal(t, w.progress(), "", "the progress of a plan")

	apply := w.begin(t, "apply", "saved.tfplan")
	apply.reaches(t, "h6: wait for boot: unreachable", 1)
	lab(t, "start", "h6")
	apply.reaches(t, "h6: wait for boot: cloud-init is running", 1)
	lab(t, "stop", "h6")
	lab(t, "start", "h6")
	apply.reaches(t, "h6: wait for boot: cloud-init is running", 2)
	before := sudoRuns(t, "h6")
	on(t, "h6", "test ! -e /var/lib/slipway; touch /run/finish")
	contains(t, apply.succeeds(t), "h6: cloud-init has failed")
	t.Log(finished(w.progress()))
	// The new host key takes a new connection. On it, one shell holds the lock, and one runs the steps.
	assert.Equal(t, sudoRuns(t, "h6")-before, 2, "the runs of sudo in the apply")
	contains(t, w.read(t, "terraform.tfstate"), on(t, "h6", "cut -d ' ' -f 2 /etc/ssh/ssh_host_ed25519_key.pub"))

	before = sudoRuns(t, "h6")
	w.expectEmptyPlan(t)
	assert.Equal(t, sudoRuns(t, "h6")-before, 1, "the runs of sudo in a plan")
	until(t, "h6", "! pgrep -x sudo")

	t.Run("a member is not waited for", func(t *testing.T) {
		on(t, "h6", "systemctl stop ssh")
		w.expectFailure(t, "destroy -auto-approve", "h6: unreachable")
		assert.Equal(t, w.progress(), "", "the progress of the destroy")
		config.etcd = `log_level = "warn"`
		w.write(t, config)
		w.expectRefusal(t, "h6: unreachable")
	})
}

func testHostSourceWaits(t *testing.T) {
	useHosts(t, "h6")
	w := newWorkspace(t, layout{
		provider: `ssh { boot_timeout = terraform.applying ? "5m" : "0s" }`,
		more: fmt.Sprintf(`
resource "terraform_data" "machine" { input = %q }
data "slipway_host" "new" {
  address       = terraform_data.machine.output
  wait_for_boot = true
}
output "name" { value = data.slipway_host.new.hostname }`, address("h6")),
	})
	on(t, "h6", "systemd-tmpfiles --create --boot systemd-nologin.conf")
	apply := w.begin(t, "apply", "-auto-approve")
	apply.reaches(t, "lets no user in while it boots", 1)
	on(t, "h6", "rm /run/nologin")
	contains(t, apply.succeeds(t), `name = "h6"`)

	on(t, "h6", "systemctl stop ssh")
	w.expectFailure(t, "plan", "unreachable")
	assert.Equal(t, w.progress(), "", "the progress of a plan")
}

func testFailuresThatAreFinal(t *testing.T) {
	config := layout{members: useHosts(t, "h6")}
	w := newWorkspace(t, config)
	t.Run("a wrong password is sent once", func(t *testing.T) {
		w.must(t, "plan", "-out=saved.tfplan")
		w.env = []string{
			"SLIPWAY_SSH_PRIVATE_KEY_PATH=", "SSH_AUTH_SOCK=", "HOME=" + t.TempDir(), "SLIPWAY_SSH_PASSWORD=wrong",
		}
		defer func() { w.env = nil }()
		w.expectFailure(t, "apply saved.tfplan", "h6: login refused")
		assert.Equal(t, w.progress(), "", "the progress of the apply")
		assert.Equal(t, journalCount(t, "h6", "-u ssh", "Failed password"), 1, "the passwords that sshd refused")
	})
	t.Run("a changed host key", func(t *testing.T) {
		lab(t, "wipe", "--keep-known-host", "h6")
		w.expectRefusal(t, "h6: host key changed")
	})
	t.Run("a host that stays down, once boot_timeout is over", func(t *testing.T) {
		on(t, "h6", "systemctl stop ssh")
		config.provider = `ssh { boot_timeout = "4s" }`
		w.write(t, config)
		w.expectFailure(t, "apply -auto-approve", "h6: was waited for in vain", "connection refused", "h6: unreachable")
	})
}

// testPackageLocks runs the step's own functions on a host, which spares the test a control plane.
func testPackageLocks(t *testing.T) {
	useHosts(t, "h6")
	library, err := os.ReadFile("../host/scripts/change.sh")
	assert.NilError(t, err)
	// hold FILE SECONDS takes the kind of lock that apt and dpkg take.
	const hold = `
hold() {
	rm -f /run/held
	perl -MFcntl -e 'open F, ">>", $ARGV[0]; $lock = pack "s x62", F_WRLCK; fcntl F, F_SETLK, $lock or die;
		open H, ">", "/run/held"; sleep $ARGV[1]' "$1" "$2" >/dev/null 2>&1 &
	timeout 10 sh -c 'until [ -e /run/held ]; do sleep 0.05; done'
}
`
	install := func(script string) (string, error) { return try("h6", "sh -eus", string(library)+hold+script) }
	_, err = install(`test -z "$(command -v socat)"; rm -f /var/lib/apt/lists/*Packages*
hold /var/lib/dpkg/lock-frontend 1; hold /var/lib/apt/lists/lock 3; hold /var/cache/apt/archives/lock 6
install_packages apt-get socat; command -v socat`)
	assert.NilError(t, err)

	_, err = install("hold /var/lib/dpkg/lock 5; package_wait=0; install_packages apt-get ethtool")
	assert.ErrorContains(t, err, "is still locked out after 0 seconds")
	assert.ErrorContains(t, err, "perl (process ")
}
