package host

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// Each host here stays silent until all have been dialled, so the look can end only if it waits for them all at once.
func TestDeadHostsAreWaitedForTogether(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	const count = 100
	var dialled sync.WaitGroup
	dialled.Add(count)
	var specs []Spec
	for i := range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		specs = append(specs,
			Spec{Name: fmt.Sprint("h", i), Address: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port})
		go func() {
			conn, err := listener.Accept()
			dialled.Done()
			if listener.Close() == nil && err == nil {
				dialled.Wait()
				_ = conn.Close()
			}
		}()
	}
	pool := remote.NewPool([]remote.Profile{
		{
			Login: remote.Login{
				User:     "ops",
				Password: "unused",
			},
			ConnectTimeout: time.Hour,
			KnownHostsPath: filepath.Join(t.TempDir(), "known_hosts"),
		},
	})
	defer pool.Close()
	var probes ProbeSet
	probes.Add(specs, ProbeFacts())
	snapshots, err := NewConnector(pool, nil).Observe(t.Context(), probes)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range specs {
		if down := snapshots.Of(spec).Down; down == nil ||
			!strings.HasPrefix(down.Text, "unreachable at "+spec.Route()) {
			t.Errorf("%s: got %+v, want it unreachable", spec.Name, down)
		}
	}
}
