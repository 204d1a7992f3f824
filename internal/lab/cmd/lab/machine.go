//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

var errNotRoot = errors.New("the lab needs root, to make namespaces and mounts: run it with sudo")

// checkMachine says in one line why this machine cannot boot hosts.
func checkMachine() error {
	if os.Geteuid() != 0 {
		return errNotRoot
	}
	probe := exec.Command("true") //nolint:noctx // It ends at once.
	probe.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWCGROUP,
	}
	if err := probe.Run(); err != nil {
		return fmt.Errorf("this machine does not let root make namespaces; use a VM or a privileged container (%w)",
			err)
	}
	if filesystems, _ := os.ReadFile("/proc/filesystems"); !strings.Contains(string(filesystems), "\toverlay\n") {
		return errors.New("this kernel has no overlay file system; try `modprobe overlay`")
	}
	if mounts, _ := os.ReadFile("/proc/mounts"); !strings.Contains(string(mounts), " cgroup rw") &&
		!strings.Contains(string(mounts), " cgroup2 rw") {
		return errors.New("this machine has no writable cgroups; use a VM or a privileged container")
	}
	return nil
}
