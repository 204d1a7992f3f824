//go:build sudo

// These tests also need the packages sudo, fish, tcsh and busybox.

package remote

import (
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

const (
	withPassword = "ops ALL=(ALL) ALL\n"
	noPassword   = "ops ALL=(ALL) NOPASSWD: ALL\n"
)

func startSudoHost(t *testing.T, sudoers string) *sshd {
	t.Helper()
	newHome(t)
	s := startSSHD(t)
	writeFile(t, filepath.Join(s.dir, "etc/sudoers"),
		"Defaults use_pty, secure_path=/bin, umask=077, !syslog\n"+sudoers, 0o440)
	return s
}

func (s *sshd) connectAsOps(t *testing.T, sudoPassword string) *Conn {
	t.Helper()
	profile := s.profile()
	profile.User, profile.SudoPassword = "ops", sudoPassword
	return connect(t, profile, s.target())
}

func lookPath(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	assert.NilError(t, err)
	return path
}

func TestSudo(t *testing.T) {
	for name, c := range map[string]struct{ sudoers, password string }{
		"NOPASSWD":                      {noPassword, ""},
		"a password that is not needed": {noPassword, password},
		"a password":                    {withPassword, password},
		"a password read from a file":   {withPassword, password + "\n"},
	} {
		t.Run(name, func(t *testing.T) { checkRun(t, startSudoHost(t, c.sudoers).connectAsOps(t, c.password)) })
	}
}

func TestSudoFallsBackToTheLoginPassword(t *testing.T) {
	s := startSudoHost(t, withPassword)
	profile := s.profile()
	profile.Login = Login{User: "ops", Password: password}
	checkRun(t, connect(t, profile, s.target()))
}

func TestSudoRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		sudoers, password, next string
		sessions                int
	}{
		"a wrong password": {withPassword, "wrong", "Check sudo_password", 1},
		"a single try":     {"Defaults passwd_tries=1\n" + withPassword, "wrong", "Check sudo_password", 1},
		"not in sudoers":   {"Defaults !mail_no_user\n", password, "Allow user ops", 1},
		"no password":      {withPassword, "", "Set sudo_password", 4},
		"requiretty":       {"Defaults requiretty\n" + noPassword, "", "!requiretty", 4},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSudoHost(t, c.sudoers)
			s.setShell(t, "/bin/bash")
			s.write(t, "home/.bashrc", "export LANGUAGE=zh_CN LC_ALL=zh_CN.UTF-8\n")
			conn := s.connectAsOps(t, c.password)
			errs := make([]error, 4)
			var group sync.WaitGroup
			for i := range errs {
				group.Go(func() { _, errs[i] = conn.Run(t.Context(), Command{Script: "true"}) })
			}
			group.Wait()
			for _, err := range errs {
				assert.Check(t, is.Contains(failedWith(t, err, SudoRefused).Next, c.next))
			}
			s.wantLogged(t, "Starting session", c.sessions)
		})
	}
}

func TestLoginShells(t *testing.T) {
	for shell, rc := range map[string]string{"fish": ".config/fish/config.fish", "tcsh": ".tcshrc"} {
		t.Run(shell, func(t *testing.T) {
			s := startSudoHost(t, withPassword)
			s.setShell(t, lookPath(t, shell))
			s.write(t, "home/"+rc, "echo -n welcome\n")
			checkRun(t, s.connectAsOps(t, password))
		})
	}
}

func TestOtherImplementationsOfSh(t *testing.T) {
	for _, sh := range []string{"bash", "busybox"} {
		t.Run(sh, func(t *testing.T) {
			conn := startSudoHost(t, withPassword).connectAsOps(t, password)
			// The mounts stay within the server's own namespace.
			run(t, conn,
				"mount --bind "+lookPath(t, sh)+" /bin/sh; mount --bind "+lookPath(t, "busybox")+" /usr/bin/head")
			checkRun(t, conn)
			_, err := conn.Run(t.Context(), Command{Script: "key=hunter2 )"})
			assert.DeepEqual(t, strings.Contains(as[*ExitError](t, err).Error(), "hunter2"), false)
			assert.Check(t, is.Contains(err.Error(), "syntax error"))
		})
	}
}
