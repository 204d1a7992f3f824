//go:build linux

package host

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/slipway/terraform-provider-slipway/internal/lab/command"
	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
)

func runc(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, layout.Runc(), append([]string{"--root", runcRoot}, args...)...)
}

// state is empty for a host that runc does not know.
func (h Host) state(ctx context.Context) specs.State {
	var state specs.State
	if out, err := command.Output(runc(ctx, "state", h.String())); err == nil {
		_ = json.Unmarshal(out, &state)
	}
	return state
}

// IsOn reports whether the host is running.
func (h Host) IsOn(ctx context.Context) bool { return h.state(ctx).Status == specs.StateRunning }

// Exec replaces this process with a command that runs as root on the host.
func (h Host) Exec(ctx context.Context, argv []string) error {
	if !h.IsOn(ctx) {
		return fmt.Errorf("%s is off", h)
	}
	args := []string{"exec"}
	if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
		args = append(args, "--tty", "--env", "TERM="+os.Getenv("TERM"))
	}
	cmd := runc(ctx, append(append(args, h.String()), argv...)...)
	return unix.Exec(cmd.Path, cmd.Args, os.Environ())
}

func isTerminal(f *os.File) bool {
	_, err := unix.IoctlGetTermios(int(f.Fd()), unix.TCGETS)
	return err == nil
}
