//go:build acceptance && bench

package acceptance

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"
)

// The slow link is that of a VPN.
const (
	linkRoundTrip      = 80 * time.Millisecond
	linkBytesPerSecond = 20_000_000 / 8
	// linkBuffer is the longest that a packet waits for its turn. One that would wait longer is dropped.
	linkBuffer = 100 * time.Millisecond
)

// slowLink joins a second network namespace to the lab's. It carries IP packets, so TCP meets the delay too.
type slowLink struct {
	// terraform is a program that runs Terraform at the far end.
	terraform string
	// sent and received count the bytes from and to the far end.
	sent, received atomic.Int64
}

func newSlowLink(b *testing.B) *slowLink {
	farEnd := exec.Command("sleep", "infinity")
	farEnd.SysProcAttr = &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
	assert.NilError(b, farEnd.Start())
	b.Cleanup(func() { _, _ = farEnd.Process.Kill(), farEnd.Wait() })
	enter := fmt.Sprint("nsenter -n -t ", farEnd.Process.Pid)

	near, far := openTunnelDevice(b, "near"), openTunnelDevice(b, "far")
	// The lab drops what its hosts send to any address but theirs, so the far end needs a rule.
	const rule = " priority 99 to 10.79.0.2 lookup main"
	out, err := exec.Command("sh", "-ec", fmt.Sprintf(`ip link set far netns %d
ip address add 10.79.0.1 peer 10.79.0.2 dev near; ip link set near up; ip rule add %s
%s sh -ec 'ip address add 10.79.0.2 dev far; ip link set far up; ip link set lo up; ip route add default dev far'`,
		farEnd.Process.Pid, rule, enter)).CombinedOutput()
	assert.NilError(b, err, string(out))
	b.Cleanup(func() { _ = exec.Command("sh", "-c", "ip rule delete"+rule).Run() })

	link := &slowLink{terraform: filepath.Join(b.TempDir(), "terraform")}
	assert.NilError(b, os.WriteFile(link.terraform, []byte("#!/bin/sh\nexec "+enter+` terraform "$@"`), 0o700))
	go carry(far, near, &link.sent)
	go carry(near, far, &link.received)
	return link
}

func openTunnelDevice(b *testing.B, name string) *os.File {
	descriptor, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	assert.NilError(b, err)
	request, err := unix.NewIfreq(name)
	assert.NilError(b, err)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	assert.NilError(b, unix.IoctlIfreq(descriptor, unix.TUNSETIFF, request))
	device := os.NewFile(uintptr(descriptor), name)
	b.Cleanup(func() { _ = device.Close() })
	return device
}

// carry moves packets in one direction, until the devices are closed.
func carry(from, to *os.File, count *atomic.Int64) {
	packets := make(chan packet, 1<<14)
	defer close(packets)
	go func() {
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // A lost packet is TCP's to send again.
		}
	}()
	var busyUntil time.Time
	for buffer := make([]byte, 1<<16); ; {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		if time.Until(busyUntil) > linkBuffer {
			continue
		}
		if now := time.Now(); busyUntil.Before(now) {
			busyUntil = now
		}
		busyUntil = busyUntil.Add(time.Duration(size) * time.Second / linkBytesPerSecond)
		count.Add(int64(size))
		packets <- packet{busyUntil.Add(linkRoundTrip / 2), slices.Clone(buffer[:size])}
	}
}

// measure adds the time that do takes, and the megabytes that cross the link each way.
func (l *slowLink) measure(f *figures, name string, do func()) {
	sent, received := l.sent.Load(), l.received.Load()
	f.add(name+", s", timed(do))
	f.add(name+", MB sent", float64(l.sent.Load()-sent)/1e6)
	f.add(name+", MB received", float64(l.received.Load()-received)/1e6)
}

// timeRefreshes runs a plan that must be empty, and returns how long Terraform took to read each type of resource.
func timeRefreshes(b *testing.B, w *workspace) map[string]time.Duration {
	began, took := map[string]time.Time{}, map[string]time.Duration{}
	for line := range strings.Lines(w.must(b, "plan", "-detailed-exitcode", "-json")) {
		var event struct {
			At   time.Time `json:"@timestamp"`
			Type string
			Hook struct {
				Resource struct {
					Type string `json:"resource_type"`
				}
			}
		}
		assert.NilError(b, json.Unmarshal([]byte(line), &event))
		switch resource := event.Hook.Resource.Type; event.Type {
		case "refresh_start":
			began[resource] = event.At
		case "refresh_complete":
			took[resource] = event.At.Sub(began[resource])
		}
	}
	return took
}

// BenchmarkSlowLink has Terraform 80 ms and 20 Mbit/s away from bare hosts. The provider's own cache is full.
func BenchmarkSlowLink(b *testing.B) {
	all, link := useHosts(b, hosts("h1 h2 h3 h4 h5 h6")...), newSlowLink(b)
	newWorkspace(b, layout{members: all[:1], servers: all[:1]}).apply(b)
	var f figures
	for range runs(b) {
		wipe(b, all...)
		config := fiveHosts()
		w := newWorkspaceFor(b, link.terraform, config)
		link.measure(&f, "create", func() { w.apply(b) })
		keepProgress(b, w, "slow-create")
		w.expectEmptyPlan(b) // This one may wait for what has only just started.
		for range 5 {
			w.program = "terraform"
			var near, far map[string]time.Duration
			f.add("plan in the lab, s", timed(func() { near = timeRefreshes(b, w) }))
			w.program = link.terraform
			link.measure(&f, "plan", func() { far = timeRefreshes(b, w) })
			for _, resource := range slices.Sorted(maps.Keys(far)) {
				f.add(resource+", round trips", float64(far[resource]-near[resource])/float64(linkRoundTrip))
			}
		}
		config.workers = all[3:]
		w.write(b, config)
		link.measure(&f, "add a worker", func() { w.apply(b) })
		keepProgress(b, w, "slow-add-a-worker")
	}
	f.print([2]string{"plan, s", "plan in the lab, s"})
}
