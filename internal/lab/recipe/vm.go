package recipe

import (
	"context"
	"embed"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/slipway/terraform-provider-slipway/internal/lab/command"
	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
	"github.com/slipway/terraform-provider-slipway/internal/lab/store"
)

//go:embed vm
var vmScripts embed.FS

// bootPackages are what a system needs to boot on a kernel of its own.
const bootPackages = "udev,kmod,initramfs-tools,fdisk,linux-image-cloud-"

// A vmSystem is Debian 13 on a disk that QEMU boots.
type vmSystem struct {
	name, title string
	machine     layout.Machine
	// installed is in a bare host, separated by commas. offered is in its repository, separated by spaces.
	installed, offered string
	// scripts are those of the folder vm that shape it, after common.sh.
	scripts []string
}

// machines is the demo, and the systems of hosts that have their own kernel.
func (c *catalog) machines() []*store.Part {
	cloud := vmSystem{
		name: "vm", title: "a cloud image",
		machine:   layout.Machine{Arch: arch},
		installed: "cloud-init,systemd-resolved,apparmor",
		offered:   repositoryPackages + " ufw ipvsadm systemd-zram-generator",
		scripts:   []string{"cloud.sh"},
	}
	redHat := vmSystem{
		name: "vm-redhat", title: "a system with Red Hat's ways",
		machine:   layout.Machine{Arch: arch, KernelArgs: "security=selinux"},
		installed: "dnf,rpm,firewalld,network-manager,libpam-systemd,selinux-policy-default,policycoreutils",
		offered:   "iptables conntrack haproxy",
		scripts:   []string{"installed.sh", "redhat.sh"},
	}
	return append(c.demo(), qemu(), cloud.part(), redHat.part())
}

func (s vmSystem) part() *store.Part {
	inputs := []string{
		revision,
		barePackages,
		bootPackages,
		s.machine.Arch,
		s.machine.KernelArgs,
		s.installed,
		s.offered,
	}
	for _, script := range append([]string{"common.sh", "disk.sh"}, s.scripts...) {
		text, _ := vmScripts.ReadFile("vm/" + script) // The build fails on a missing one.
		inputs = append(inputs, string(text))
	}
	return &store.Part{
		Name: s.name, Title: s.title + " for virtual machines", Inputs: inputs,
		Needs: []*store.Part{credentials()}, Build: s.build,
	}
}

func (s vmSystem) build(ctx context.Context, dir string) error {
	if err := os.CopyFS(dir, vmScripts); err != nil {
		return err
	}
	root := filepath.Join(dir, "root")
	if err := s.bootstrap(ctx, dir, root); err != nil {
		return err
	}
	if repository := s.aptRepository(dir); exists(repository) {
		sources := []byte("deb [trusted=yes] http://deb.debian.org/" + s.name + " ./\n")
		if err := writeFile(filepath.Join(root, "etc/apt/sources.list"), sources, 0o644); err != nil {
			return err
		}
		if err := indexRepository(ctx, repository, filepath.Join(dir, "unpacked")); err != nil {
			return err
		}
	}
	if _, err := command.Output(
		exec.CommandContext(ctx, "sh", filepath.Join(dir, "vm/disk.sh"), root, dir),
	); err != nil {
		return err
	}
	machine, err := json.Marshal(s.machine)
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(dir, layout.MachineFile), machine, 0o644)
}

func (s vmSystem) aptRepository(dir string) string {
	return filepath.Join(dir, "www", "deb.debian.org", s.name)
}

func (s vmSystem) bootstrap(ctx context.Context, dir, root string) error {
	options := []string{
		"--variant=minbase", "--architectures=" + s.machine.Arch,
		"--include=" + barePackages + "," + bootPackages + s.machine.Arch + "," + s.installed,
		"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/man/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*",
		// An initrd with every driver takes an emulated machine long to unpack.
		`--essential-hook=mkdir -p "$1/etc/initramfs-tools/conf.d" &&
			printf 'MODULES=list\nFSTYPE=ext4\n' >"$1/etc/initramfs-tools/conf.d/lab" &&
			mkdir -p "$1/usr/share/initramfs-tools/modules.d" &&
			printf 'virtio_pci\nvirtio_blk\next4\n' >"$1/usr/share/initramfs-tools/modules.d/lab"`,
	}
	if s.machine.Arch != arch {
		options = append(options, "--skip=check/qemu") // It would look for an emulator that the whole machine has.
	}
	for _, script := range append([]string{"common.sh"}, s.scripts...) {
		options = append(options, `--customize-hook=sh `+filepath.Join(dir, "vm", script)+` "$1"`)
	}
	const rpms = "deb.debian.org/rpms"
	cmd := mmdebstrap(ctx, "trixie", root, options...)
	cmd.Env = append(os.Environ(), "LAB_USER="+layout.User, "LAB_KEY="+layout.SSHKey(), "LAB_CA="+layout.CACert(),
		"LAB_PACKAGES="+s.offered, "LAB_REPOSITORY="+s.aptRepository(dir),
		"LAB_RPMS="+filepath.Join(dir, "www", rpms), "LAB_RPMS_URL=http://"+rpms)
	if s.machine.Arch != arch {
		return runWithARM64Emulator(ctx, cmd)
	}
	_, err := command.Output(cmd)
	return err
}
