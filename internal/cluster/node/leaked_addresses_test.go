package node

import (
	"net/netip"
	"os/exec"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"
)

func TestLeaksAreNamedWhenTheyLeaveLittleOfTheRange(t *testing.T) {
	for _, c := range []struct {
		name, podRange    string
		reserved, running int
		want              bool
	}{
		{"no address is left", "10.244.1.0/24", 253, 5, true},
		{"one pod has just ended", "10.244.1.0/24", 252, 4, true},
		{"a few leaks", "10.244.1.0/24", 40, 5, false},
		{"a hundred pods are starting", "10.244.1.0/24", 110, 10, false},
		{"the node is really full", "10.244.1.0/25", 125, 120, false},
		{"leaks fill a busy node", "10.244.1.0/25", 125, 100, true},
	} {
		got := leaksFillRange(netip.MustParsePrefix(c.podRange), c.reserved, c.running)
		assert.Check(t, got == c.want, c.name)
	}
}

func TestOnlyTheAddressesOfSandboxesThatAreGoneAreFreed(t *testing.T) {
	kept := []fs.PathOp{
		fs.WithFile("10.244.1.2", "aa11\r\neth0"),
		fs.WithFile("last_reserved_ip.0", "10.244.1.4"),
		fs.WithFile("lock", ""),
	}
	leaked := []fs.PathOp{fs.WithFile("10.244.1.3", "bb22\r\neth0"), fs.WithFile("10.244.1.4", "")}
	reservations, tasks := fs.NewDir(t, "pods", append(leaked, kept...)...), fs.NewDir(t, "tasks", fs.WithDir("aa11"))
	for range 2 {
		script := freeAddressesScript(reservations.Path(), tasks.Path(), 0)
		output, err := exec.Command("sh", "-euc", string(script)).CombinedOutput()
		assert.NilError(t, err, "%s", output)
		assert.Assert(t, fs.Equal(reservations.Path(), fs.Expected(t, kept...)))
	}
}
