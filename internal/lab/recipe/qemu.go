package recipe

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/slipway/terraform-provider-slipway/internal/lab/store"
)

// qemuWrapper runs the program of its own name from the unpacked packages, with their libraries and firmware.
const qemuWrapper = `#!/bin/sh
root=$(dirname "$0")/../root
libraries=$root/usr/lib/$(uname -m)-linux-gnu
export QEMU_MODULE_DIR="$libraries/qemu"
exec "$libraries"/ld-linux-*.so.* --library-path "$libraries" "$root/usr/bin/$(basename "$0")" \
	-L "$root/usr/share/qemu" -L "$root/usr/share/seabios" "$@"
`

// qemu is Debian 13's, whatever this machine has.
// Before 8.1, QEMU can run stale code while a guest with two processors patches its kernel, which then panics.
func qemu() *store.Part {
	const packages = "qemu-system-x86,qemu-system-arm"
	return &store.Part{
		Name: "qemu", Title: "QEMU", Inputs: []string{revision, packages, qemuWrapper},
		Build: func(ctx context.Context, dir string) error {
			root, bin := filepath.Join(dir, "root"), filepath.Join(dir, "bin")
			err := extractPackages(ctx, "trixie", root, packages)
			return errors.Join(err, os.Mkdir(bin, 0o755),
				os.WriteFile(filepath.Join(bin, "qemu-system-x86_64"), []byte(qemuWrapper), 0o755),
				os.WriteFile(filepath.Join(bin, "qemu-system-aarch64"), []byte(qemuWrapper), 0o755))
		},
	}
}
