//go:build unix

package sshconfig

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"syscall"
)

// LocalCommand runs a line of the SSH configuration as ssh does, in the user's shell.
// It gets a process group of its own: Ctrl-C must not cut the connection under a step that is being seen through.
func LocalCommand(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", line)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	return command
}
