package sshconfig

import (
	"context"
	"os/exec"
	"syscall"
)

// LocalCommand runs a line of the SSH configuration.
// It gets a process group of its own: Ctrl-C must not cut the connection under a step that is being seen through.
func LocalCommand(ctx context.Context, line string) *exec.Cmd {
	command := exec.CommandContext(ctx, "cmd.exe")
	command.SysProcAttr = &syscall.SysProcAttr{
		CmdLine: `cmd.exe /d /s /c "` + line + `"`, CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP,
	}
	return command
}
