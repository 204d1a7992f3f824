package node

import (
	"os/exec"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"
)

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
