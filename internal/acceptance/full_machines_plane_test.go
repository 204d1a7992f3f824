//go:build acceptance && full

package acceptance

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"gotest.tools/v3/assert"
)

// firstBoot is cloud-init's user data: its last script holds apt's lock, as an image's own update does.
const firstBoot = `#cloud-config
runcmd:
- - python3
  - -c
  - import fcntl, time; f = open('/var/lib/dpkg/lock-frontend', 'w'); fcntl.lockf(f, fcntl.LOCK_EX); time.sleep(30)
- [touch, /run/first-boot-done]
`

// emulatedPlane is a control plane's settings for an emulated host.
// It stalls for longer than a leader's lease lasts, and each lost lease restarts a component, which takes minutes.
const emulatedPlane = `allow_workloads = true
extra_args {
  controller_manager = { leader-elect = "false" }
  scheduler          = { leader-elect = "false" }
}
`

// useServerMachine makes the host a virtual machine for a control plane that shares the processors with a second one.
// It gives the pods most of the processor time, because emulated hosts then have none to spare.
// By default the API server gets a tenth of it, and stops answering while a plan runs commands on its host.
func useServerMachine(t *testing.T, name string) {
	t.Helper()
	useMachine(t, name, "vm", "--two-cpus")
	on(t, name, "for slice in system user; do systemctl set-property $slice.slice CPUWeight=20; done")
}

// TestFullMachinesAsAControlPlane has etcd and the control plane on a virtual machine.
func TestFullMachinesAsAControlPlane(t *testing.T) {
	useHosts(t, "h1", "h2")
	config := layout{members: hosts("h1"), provider: "ssh { boot_timeout = \"15m\" }"}
	w := newWorkspace(t, config)

	step(t, "a machine that is made in the same apply is waited for", func(t *testing.T) {
		w.put(t, "user-data", firstBoot)
		lab(t, "stop", "h1")
		boot := labCommand("wipe", "h1", "--system", "vm", "--two-cpus", "--user-data", w.path("user-data"))
		assert.NilError(t, boot.Start())
		w.apply(t)
		assert.NilError(t, boot.Wait())
		t.Log(finished(w.progress()))
		on(t, "h1", "[ /var/lib/slipway -nt /run/first-boot-done ]")
		sudos, err := strconv.Atoi(on(t, "h1", "journalctl -q -t sudo | grep -c COMMAND="))
		assert.NilError(t, err)
		assert.Check(t, sudos <= 3, "sudo ran %d times", sudos)
		w.expectEmptyPlan(t)
	})
	step(t, "etcd has every acknowledged write after a power cut", func(t *testing.T) { testPowerCutInWrites(t, "h1") })
	step(t, "a power cut in an apply is survived", func(t *testing.T) {
		config.servers, config.plane = hosts("h1"), emulatedPlane
		w.write(t, config)
		// The programs and files have just been written, and the kernel has not yet been asked to keep them.
		struck, out, err := w.interruptAt(t, "apply -auto-approve", 0,
			func(_, _, step string) bool { return step == "start the node's services" },
			func(*exec.Cmd) { lab(t, "stop", "h1") })
		assert.Assert(t, struck && err != nil, out)
		lab(t, "start", "h1")
		untilBooted(t, "h1", "true")
		t.Log(finished(w.change(t, config)))
	})
	step(t, "a container joins it", func(t *testing.T) {
		config.workers = hosts("h2")
		w.change(t, config)
		config.workers = nil
		w.change(t, config)
	})
	step(t, "a reboot of the control plane needs no apply", func(t *testing.T) {
		reboot(t, "h1", "h1")
		w.expectEmptyPlan(t)
	})
}

// testPowerCutInWrites also shows that the cut is real: a file that was not synced loses its content.
func testPowerCutInWrites(t *testing.T, name string) {
	client := etcdClient(t, name)
	acknowledged := make(chan int, 1<<20)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		defer close(acknowledged)
		for i := 0; ctx.Err() == nil; i++ {
			if _, err := client.Put(ctx, fmt.Sprintf("/power-cut/%08d", i), "x"); err == nil {
				acknowledged <- i
			}
		}
	}()
	var written []int
	for len(written) < 300 {
		written = append(written, <-acknowledged)
	}
	on(t, name, "echo unsynced >/root/witness")
	lab(t, "stop", name)
	stop()
	for i := range acknowledged {
		written = append(written, i)
	}

	lab(t, "start", name)
	untilBooted(t, name, "etcdctl endpoint health")
	assert.Equal(t, on(t, name, "cat /root/witness 2>/dev/null || true"), "")
	stored := on(t, name, "etcdctl get --prefix --keys-only /power-cut/")
	for _, i := range written {
		assert.Check(t, strings.Contains(stored, fmt.Sprintf("/power-cut/%08d", i)), "the write %d is lost", i)
	}
	t.Logf("%d acknowledged writes", len(written))
	on(t, name, "etcdctl del --prefix /power-cut/")
}

func etcdClient(t *testing.T, name string) *clientv3.Client {
	t.Helper()
	pair, err := tls.X509KeyPair([]byte(on(t, name, "cat $ETCDCTL_CERT")), []byte(on(t, name, "cat $ETCDCTL_KEY")))
	assert.NilError(t, err)
	roots := x509.NewCertPool()
	assert.Assert(t, roots.AppendCertsFromPEM([]byte(on(t, name, "cat $ETCDCTL_CACERT"))))
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{"https://" + address(name) + ":2379"}, DialTimeout: time.Minute,
		TLS: &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots},
	})
	assert.NilError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}
