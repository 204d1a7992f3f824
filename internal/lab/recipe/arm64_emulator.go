package recipe

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/slipway/terraform-provider-slipway/internal/lab/command"
)

// withEmulator registers QEMU, whose path is $1, for arm64 programs, and then runs the other arguments.
// The pattern is that of an ELF header with the machine 0xb7.
const withEmulator = `mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
printf ':arm64:M::%s:%s:%s:F' \
	'\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00' \
	'\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff' \
	"$1" >/proc/sys/fs/binfmt_misc/register
shift
exec "$@"`

// runWithARM64Emulator runs a command that starts arm64 programs, as packages' scripts do.
// The emulator is registered in a user namespace of the command's own, so the machine stays as it is.
func runWithARM64Emulator(ctx context.Context, cmd *exec.Cmd) error {
	dir, err := os.MkdirTemp("", "slipway-lab-qemu")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	root := filepath.Join(dir, "root")
	if err := extractPackages(ctx, "trixie", root, "qemu-user"); err != nil {
		return err
	}
	args := append([]string{"-ec", withEmulator, "sh", filepath.Join(root, "usr/bin/qemu-aarch64")}, cmd.Args...)
	inNamespace := exec.CommandContext(ctx, "sh", args...)
	inNamespace.Env = cmd.Env
	command.InUserNamespace(inNamespace)
	if _, err := command.Output(inNamespace); err != nil {
		return fmt.Errorf("%w\nthis part needs Linux 6.7 or later", err)
	}
	return nil
}
