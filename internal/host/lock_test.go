//go:build linux

package host

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// lockSession runs hold_lock as a host would, in a folder of the test's.
// It returns the answer, and a function that ends the session.
func lockSession(t *testing.T, dir, token, wait string) (answer string, end func()) {
	t.Helper()
	script := strings.ReplaceAll(string(lockLibrary), "/run/slipway", dir) + string(
		Call("hold_lock", token, "holder "+token, wait, "600"),
	)
	command := exec.Command("sh", "-euc", script)
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	if inErr != nil || outErr != nil || command.Start() != nil {
		t.Fatal("sh does not start")
	}
	output := bufio.NewReader(stdout)
	answer, _ = output.ReadString('\n')
	return strings.TrimSpace(answer), func() {
		_ = stdin.Close()
		_, _ = io.Copy(io.Discard, output)
		_ = command.Wait()
	}
}

func TestOneMachineUnderTwoRoutesKeepsItsLockUntilBothEnd(t *testing.T) {
	dir := t.TempDir()
	first, endFirst := lockSession(t, dir, "ours", "0")
	second, endSecond := lockSession(t, dir, "ours", "0")
	assert.DeepEqual(t, first+" "+second, "held held")

	endFirst()
	other, endOther := lockSession(t, dir, "theirs", "0")
	endOther()
	assert.DeepEqual(t, other, "busy: holder ours")

	endSecond()
	other, endOther = lockSession(t, dir, "theirs", "60")
	endOther()
	assert.DeepEqual(t, other, "held")
	_, err := os.Stat(filepath.Join(dir, "holder"))
	assert.DeepEqual(t, os.IsNotExist(err), true)
}
