//go:build linux

package host

import (
	_ "embed"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/slipway/terraform-provider-slipway/internal/lab/network"
)

//go:embed boot.sh
var bootScript string

const cgroupPrefix = "slipway-lab-"

func (h Host) spec() specs.Spec {
	caps := capabilities()
	mounts := []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc"},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "mode=755"}},
		{
			Destination: "/dev/pts",
			Type:        "devpts",
			Source:      "devpts",
			Options:     []string{"newinstance", "ptmxmode=0666", "mode=0620", "gid=5"},
		},
		{Destination: "/dev/shm", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "nodev", "mode=1777"}},
		{Destination: "/dev/kmsg", Type: "bind", Source: "/dev/null", Options: []string{"bind"}},
		{Destination: "/run", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "nodev", "mode=755"}},
		{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: []string{"ro"}},
		{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup", Options: []string{"rw"}},
	}
	for _, volume := range volumes {
		mounts = append(mounts, specs.Mount{
			Destination: volume,
			Type:        "bind",
			Source:      h.path("volumes", volume),
			Options:     []string{"bind"},
		})
	}
	return specs.Spec{
		Version:  specs.Version,
		Hostname: h.String(),
		Root:     &specs.Root{Path: h.path("root")},
		Mounts:   mounts,
		Process: &specs.Process{
			Args: []string{
				"/bin/sh",
				"-c",
				bootScript,
				"boot",
				h.Address().String(),
				network.Gateway().String(),
			},
			Env: []string{
				"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
				"container=slipway-lab",
			},
			Cwd:          "/",
			Capabilities: &specs.LinuxCapabilities{Bounding: caps, Effective: caps, Permitted: caps},
		},
		Linux: &specs.Linux{
			// Relative, so that hosts stay within whatever limits their caller has.
			CgroupsPath: cgroupPrefix + h.String(),
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
				{Type: specs.MountNamespace}, {Type: specs.CgroupNamespace}, {Type: specs.NetworkNamespace},
			},
			// A privileged pod asks for every device, and cannot have more than its host.
			Resources:     &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: true, Access: "rwm"}}},
			ReadonlyPaths: []string{"/proc/sysrq-trigger"},
			// No capability of their own guards these, and they would act on the machine.
			Seccomp: &specs.LinuxSeccomp{
				DefaultAction: specs.ActAllow,
				Syscalls: []specs.LinuxSyscall{
					{Names: []string{"swapon", "swapoff", "kexec_load", "kexec_file_load"}, Action: specs.ActErrno},
				},
			},
		},
	}
}

// capabilityNames is in the kernel's order: a name's position is its number.
const capabilityNames = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP
LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE
SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME
SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG
WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`

// capabilities is the caller's bounding set, less the right to set the clock and to load modules.
func capabilities() []string {
	var caps []string
	for number, name := range strings.Fields(capabilityNames) {
		held, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, uintptr(number), 0, 0, 0)
		if held == 1 && number != unix.CAP_SYS_TIME && number != unix.CAP_SYS_MODULE {
			caps = append(caps, "CAP_"+name)
		}
	}
	return caps
}
