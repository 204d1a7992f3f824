//go:build linux

package host

import (
	"os"
	"regexp"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
	"github.com/slipway/terraform-provider-slipway/internal/lab/network"
)

// A board is what QEMU emulates for an architecture.
type board struct {
	program, machine, console string
	// cpu is the model for emulation. With KVM, the guest gets this machine's.
	cpu string
}

var boards = map[string]board{
	"amd64": {"qemu-system-x86_64", "q35", "ttyS0", "Nehalem"},
	"arm64": {"qemu-system-aarch64", "virt", "ttyAMA0", "cortex-a72"},
}

func (v vm) qemuCommand(machine layout.Machine) (program string, args []string, err error) {
	address, err := os.ReadFile(v.path("address"))
	if err != nil {
		return "", nil, err
	}
	cpus, err := os.ReadFile(v.path("cpus"))
	if err != nil {
		return "", nil, err
	}
	board := boards[machine.Arch]
	accelerator, cpu := "tcg,thread=multi", board.cpu
	if machine.Arch == runtime.GOARCH && hasKVM() {
		accelerator, cpu = "kvm", "host"
	}
	kernelArgs := []string{
		"root=/dev/vda1", "ro", "net.ifnames=0", "console=" + board.console, "quiet", "fsck.mode=skip",
		// The guards against speculative execution cost an emulator dearly.
		"mitigations=off",
		// A busy machine stalls its guests for longer than systemd waits by default.
		"systemd.default_timeout_start_sec=600", "systemd.default_device_timeout_sec=600",
		"systemd.setenv=LAB_NAME=" + v.String(),
		"systemd.setenv=LAB_ADDRESS=" + string(address),
		"systemd.setenv=LAB_GATEWAY=" + network.Gateway().String(),
		machine.KernelArgs,
	}
	for _, pair := range [][2]string{
		{"-machine", board.machine},
		{"-accel", accelerator},
		{"-cpu", cpu},
		{"-smp", string(cpus)},
		{"-m", "2560"},
		{"-kernel", v.path("system", layout.KernelFile)},
		{"-initrd", v.path("system", layout.InitrdFile)},
		{"-append", strings.Join(kernelArgs, " ")},
		// A write that the guest has made reaches this machine's page cache, which outlasts the guest's power cut.
		{"-drive", "if=virtio,format=qcow2,cache=unsafe,file=" + v.path("disk.qcow2")},
		{"-blockdev", "driver=vvfat,node-name=seed,read-only=on,label=CIDATA,dir=" + v.path("seed")},
		{"-netdev", "tap,id=lab,script=no,downscript=no,ifname=" + v.String()},
		{"-device", "virtio-net-pci,romfile=,netdev=lab,mac=" + network.MAC(v.Address())},
		{"-netdev", "user,id=exec,restrict=on,hostfwd=tcp:127.0.0.1:" + v.execPort() + "-:22"},
		{"-device", "virtio-net-pci,romfile=,netdev=exec"},
		{"-device", "virtio-rng-pci"},
		{"-device", "virtio-blk-pci,drive=seed,addr=0x10"},
		{"-serial", "file:" + v.path("console.log")},
		{"-display", "none"},
		{"-pidfile", v.path("qemu.pid")},
		{"-nodefaults", "-daemonize"},
	} {
		args = append(args, pair[:]...)
	}
	return layout.Part("qemu", "bin", board.program), args, nil
}

// hasKVM reports whether this machine can run guests itself.
// On x86 the device may exist without the processor's support for it.
func hasKVM() bool {
	processors, _ := os.ReadFile("/proc/cpuinfo")
	supported := runtime.GOARCH != "amd64" || regexp.MustCompile(`\b(vmx|svm)\b`).Match(processors)
	return supported && unix.Access("/dev/kvm", unix.R_OK|unix.W_OK) == nil
}
