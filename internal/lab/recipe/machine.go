package recipe

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/lab/command"
)

type prerequisite struct {
	pkg     string
	present bool
}

func prerequisites(set Set) []prerequisite {
	needs := []prerequisite{
		{"mmdebstrap", onPath("mmdebstrap")},
		{"debian-archive-keyring", exists("/usr/share/keyrings/debian-archive-keyring.gpg")},
		{"iproute2", onPath("ip")},
		{"nftables", onPath("nft")},
		{"gcc", onPath("gcc")},
		{"libc6-dev", exists("/usr/include/stdio.h")},
		{"pkg-config", onPath("pkg-config")},
		{"libseccomp-dev", exists("/usr/include/seccomp.h")},
	}
	if set == ARM64 {
		needs = append(needs, []prerequisite{
			{"gcc-aarch64-linux-gnu", onPath("aarch64-linux-gnu-gcc")},
			{"libc6-dev-arm64-cross", exists("/usr/aarch64-linux-gnu/include/stdio.h")},
		}...)
	}
	if set != Machines && set != ARM64 {
		return needs
	}
	return append(needs, []prerequisite{
		{"qemu-utils", onPath("qemu-img")},
		{"e2fsprogs", onPath("mke2fs")},
		{"fdisk", onPath("sfdisk")},
		{"openssh-client", onPath("ssh")},
		{"rpm", onPath("rpmbuild")},
		{"createrepo-c", onPath("createrepo_c")},
	}...)
}

// InstallPrerequisites installs the Debian packages with which a set is built and run.
func InstallPrerequisites(ctx context.Context, set Set, progress io.Writer) error {
	var missing []string
	for _, need := range prerequisites(set) {
		if !need.present {
			missing = append(missing, need.pkg)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if !onPath("apt-get") {
		return fmt.Errorf("this machine has no apt-get: install what Debian calls %s", strings.Join(missing, ", "))
	}
	fmt.Fprintf(progress, "lab: installing %s\n", strings.Join(missing, ", "))
	// One unreachable third-party source fails the update; the install says whether that matters.
	_ = command.Run(ctx, "apt-get", "update")
	install := exec.CommandContext(ctx, "apt-get",
		append([]string{"install", "--yes", "--no-install-recommends"}, missing...)...)
	install.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	_, err := command.Output(install)
	return err
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}
