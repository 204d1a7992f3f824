package remote

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// checkRun holds a connection to what Run promises, whatever the user and the shell.
func checkRun(t *testing.T, conn *Conn) {
	t.Helper()
	assert.DeepEqual(t, run(t, conn, `id -u; umask; echo "$LC_ALL $PATH $#"; cat; printf end`),
		"0\n0022\nC "+fullPath+" 0\nend")

	data := make([]byte, 8<<20)
	_, _ = rand.Read(data)
	out, err := conn.Run(t.Context(), Command{
		Script: strings.Repeat(": 'a \"line\" \\ of! $padding é'\n", 20_000) + "sha256sum",
		Stdin:  bytes.NewReader(data),
	})
	assert.NilError(t, err)
	assert.DeepEqual(t, string(out), fmt.Sprintf("%x  -\n", sha256.Sum256(data)))

	seen := run(t, conn, "key=hunter2; set -a; env; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ 2>/dev/null || :")
	assert.Check(t, is.Contains(seen, "slipway_script"))
	if strings.Contains(seen, "hunter2") || strings.Contains(seen, password) {
		t.Error("a secret is on a command line or in an environment")
	}

	out, err = conn.Run(t.Context(), Command{Script: "echo so far; echo why >&2; (exit 3); echo too far"})
	assert.DeepEqual(t, string(out), "so far\n")
	assert.DeepEqual(t, as[*ExitError](t, err), &ExitError{Status: 3, Stderr: "why"})

	in, heartbeats := io.Pipe()
	replies, stream := io.Pipe()
	defer func() { _ = heartbeats.Close() }()
	go func() {
		_, _ = io.WriteString(heartbeats, "one\n")
		reply, _ := bufio.NewReader(replies).ReadString('\n')
		_, _ = io.WriteString(heartbeats, reply)
	}()
	_, err = conn.Run(t.Context(),
		Command{Script: `read -r a; echo "got $a"; read -r b; [ "$b" = "got one" ]`, Stdin: in, Stdout: stream})
	assert.NilError(t, err)
}

func TestRunAsRoot(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	profile := s.profile()
	profile.SudoPassword = password
	checkRun(t, connect(t, profile, s.target()))
}

func TestRunIgnoresAnRCThatPrints(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	s.setShell(t, "/bin/bash")
	s.write(t, "home/.bashrc",
		"set -x; printf 'no newline'; printf noise >&2; umask 077; PATH=/nowhere; export slipway_script=x\n")
	checkRun(t, s.connect(t))
}

func TestRunTakesOneSession(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	run(t, s.connect(t), "")
	s.wantLogged(t, "Starting session", 1)
}

func TestRunFailures(t *testing.T) {
	newHome(t)
	conn := startSSHD(t).connect(t)
	fail := func(t *testing.T, cmd Command) error {
		t.Helper()
		_, err := conn.Run(t.Context(), cmd)
		if err == nil {
			t.Fatal("the command succeeded")
		}
		assert.DeepEqual(t, run(t, conn, "echo usable"), "usable\n")
		return err
	}
	t.Run("an unset variable stops the script", func(t *testing.T) {
		assert.Check(t, is.Contains(as[*ExitError](t, fail(t, Command{Script: "echo $missing"})).Stderr, "missing"))
	})
	t.Run("only the last lines of stderr are kept", func(t *testing.T) {
		got := as[*ExitError](t, fail(t, Command{Script: "seq 100000 >&2; false"})).Stderr
		assert.DeepEqual(t, got+"\n", run(t, conn, "seq 99981 100000"))
	})
	t.Run("a signal is a status", func(t *testing.T) {
		assert.DeepEqual(t, as[*ExitError](t, fail(t, Command{Script: "kill -9 $$"})).Status, 137)
	})
	t.Run("a script may exit before reading its input", func(t *testing.T) {
		assert.DeepEqual(t, as[*ExitError](t, fail(t, Command{Script: "exit 4", Stdin: rand.Reader})).Status, 4)
	})
	t.Run("output is capped", func(t *testing.T) {
		assert.Check(t, is.Contains(fail(t, Command{Script: "cat /dev/zero"}).Error(), "more than 64 MiB"))
	})
	t.Run("input that breaks is an error", func(t *testing.T) {
		assert.DeepEqual(t,
			errors.Is(fail(t, Command{Script: "cat", Stdin: iotest.ErrReader(io.ErrUnexpectedEOF)}),
				io.ErrUnexpectedEOF),
			true)
	})
	t.Run("a NUL is refused", func(t *testing.T) {
		assert.Check(t, is.Contains(fail(t, Command{Script: "echo \x00"}).Error(), "NUL"))
	})
}

func TestHalfAScriptNeverStarts(t *testing.T) {
	newHome(t)
	conn := startSSHD(t).connect(t)
	p, err := conn.start(t.Context(), "exit 0\nexit 1")
	assert.NilError(t, err)
	_, err = io.WriteString(p.stdin, "exit 0\n")
	assert.NilError(t, errors.Join(err, p.stdin.Close()))
	assert.DeepEqual(t, as[*ExitError](t, conn.wait(t.Context(), p)).Status, 125)
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestCancelEndsRun(t *testing.T) {
	newHome(t)
	conn := startSSHD(t).connect(t)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := conn.Run(ctx, Command{Script: "echo started; sleep 3600", Stdout: writerFunc(cancel)})
	assert.DeepEqual(t, errors.Is(err, context.Canceled), true)
	assert.DeepEqual(t, run(t, conn, "echo usable"), "usable\n")
}

func TestSessionsWaitTheirTurn(t *testing.T) {
	newHome(t)
	conn := startSSHD(t, "MaxSessions 2").connect(t)
	var group errgroup.Group
	for range 20 {
		group.Go(func() error {
			_, err := conn.Run(t.Context(), Command{Script: "sleep 0.05"})
			return err
		})
	}
	assert.NilError(t, group.Wait())
}

func TestAShellThatRunsNothingIsNamed(t *testing.T) {
	newHome(t)
	_, err := startSSHD(t, "ForceCommand echo Please log in as ubuntu").connect(t).
		Run(t.Context(), Command{Script: "true"})
	assert.Check(t, is.Contains(failedWith(t, err, LoginRefused).Error(), "Please log in as ubuntu"))
}
