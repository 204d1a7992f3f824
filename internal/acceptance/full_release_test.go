//go:build acceptance && full

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
)

// built is what testdata/build-releases.sh has left under that name.
func built(t *testing.T, name string) string {
	t.Helper()
	path, _ := filepath.Abs("../../bin/releases/" + name) // Without a working folder, it is not found.
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: run make test-full-release", err)
	}
	return path
}

// asLaptop runs the program as nobody, with nothing on PATH,
// and with only a key and the installed provider in its home.
func asLaptop(t *testing.T, program, installed string) *workspace {
	t.Helper()
	w := &workspace{dir: t.TempDir()}
	path, err := exec.LookPath(program)
	assert.NilError(t, err)
	w.put(t, "run", fmt.Sprintf(
		"#!/bin/sh\nexec setpriv --reuid 65534 --regid 65534 --clear-groups env -i HOME=\"$PWD\" PATH=/none "+
			"SSL_CERT_FILE=\"$PWD/ca.crt\" CHECKPOINT_DISABLE=1 TF_CLI_ARGS=-no-color %s \"$@\"\n",
		path,
	))
	w.program = w.path("run")
	setUp := exec.Command("sh", "-ec",
		`cp -r "$0/." .; mkdir .ssh; cp "$SLIPWAY_SSH_PRIVATE_KEY_PATH" .ssh/id_ed25519; cp "$SSL_CERT_FILE" ca.crt
echo "User $SLIPWAY_SSH_USER" >.ssh/config; chmod 755 run ..; chown -R 65534 .`,
		installed)
	setUp.Dir = w.dir
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return w
}

func TestFullReleaseInstalls(t *testing.T) {
	for _, c := range []struct{ from, program, host string }{{"zip", "terraform", "h1"}, {"clone", "tofu", "h2"}} {
		t.Run(c.from, func(t *testing.T) {
			one := useHosts(t, c.host)
			w := asLaptop(t, c.program, built(t, c.from))
			w.write(t, layout{members: one, servers: one})
			assert.NilError(t, os.Chmod(w.path("main.tf"), 0o644))
			w.must(t, "init")
			w.apply(t)
			w.expectEmptyPlan(t)
			assert.Equal(t, readyNodes(t, c.host), c.host, "the nodes")
		})
	}
}
