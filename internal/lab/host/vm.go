//go:build linux

package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/sys/unix"

	"github.com/slipway/terraform-provider-slipway/internal/lab/command"
	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
	"github.com/slipway/terraform-provider-slipway/internal/lab/network"
)

// A vm is a host that QEMU runs, with a kernel of its own.
type vm struct{ Host }

// VMOptions say how a new virtual machine differs from the usual one.
type VMOptions struct {
	// NoSubnet gives it a /32 address, so that it reaches every other host through the gateway.
	NoSubnet bool
	// TwoCPUs gives it a second processor.
	// One is the default, because emulated processors that wait for each other waste this machine's.
	TwoCPUs bool
	// UserData is for cloud-init.
	UserData string
}

// CreateVM gives the host a bare disk of the system in that folder, which makes it a virtual machine.
func (h Host) CreateVM(ctx context.Context, system string, options VMOptions) error {
	base, err := filepath.EvalSymlinks(system)
	if err != nil {
		return err
	}
	if err := (vm{h}).writeSeed(options); err != nil {
		return err
	}
	err = command.Run(ctx, "qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw",
		"-b", filepath.Join(base, layout.DiskFile), h.path("disk.qcow2"))
	if err != nil {
		return err
	}
	// This link marks the disk as complete, and ties it to one build of the system.
	return os.Symlink(base, h.path("system"))
}

func (v vm) bootTimeout() time.Duration { return 15 * time.Minute }

func (v vm) boot(ctx context.Context) error {
	text, err := os.ReadFile(v.path("system", layout.MachineFile))
	if err != nil {
		return err
	}
	var machine layout.Machine
	if err := json.Unmarshal(text, &machine); err != nil {
		return err
	}
	program, args, err := v.qemuCommand(machine)
	if err != nil {
		return err
	}
	// QEMU returns once it has made its tap device and gone into the background.
	if err := network.Do(func() error { return command.Run(ctx, program, args...) }); err != nil {
		return err
	}
	return network.Attach(ctx, v.String(), v.Address())
}

// pid is 0 while QEMU does not run. A stale file may name another process, which has another command line.
func (v vm) pid() int {
	text, _ := os.ReadFile(v.path("qemu.pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if !strings.Contains(string(commandLine), v.path("qemu.pid")) {
		return 0
	}
	return pid
}

func (v vm) isOn(context.Context) bool { return v.pid() != 0 }

// cutPower kills QEMU. What the guest's kernel has not yet written to its disk is lost.
func (v vm) cutPower(context.Context) error {
	pid := v.pid()
	if pid == 0 {
		return nil
	}
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return fmt.Errorf("find QEMU: %w", err)
	}
	defer unix.Close(process)
	if err := unix.PidfdSendSignal(process, unix.SIGKILL, nil, 0); err != nil {
		return fmt.Errorf("kill QEMU: %w", err)
	}
	// Its lock on the disk lasts until its last thread has ended.
	for {
		_, err := unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, -1)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// execPort is where QEMU offers the guest's second sshd, on the loopback of the lab's network.
func (v vm) execPort() string { return strconv.Itoa(22000 + int(v.Host)) }

func (v vm) exec(_ context.Context, argv []string) error {
	ssh, err := exec.LookPath("ssh")
	if err != nil {
		return err
	}
	args := []string{"ssh", "-F", "none", "-p", v.execPort(), "-i", layout.SSHKey()}
	// The port leads nowhere but to this guest, so its key proves nothing.
	for _, option := range []string{
		"StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR", "BatchMode=yes",
		"IdentitiesOnly=yes", "KexAlgorithms=curve25519-sha256",
	} {
		args = append(args, "-o", option)
	}
	if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
		args = append(args, "-t")
	}
	args = append(args, "root@127.0.0.1", "cd / && exec "+shellescape.QuoteCommand(argv))
	return network.Do(func() error { return unix.Exec(ssh, args, os.Environ()) })
}
