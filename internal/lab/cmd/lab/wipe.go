//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/lab/host"
	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
)

func wipe(ctx context.Context, args []string) error {
	args, keepKeys := cutFlag(args, "--keep-known-host")
	args, system := cutOption(args, "--system")
	args, options, err := cutVMOptions(args)
	if err != nil {
		return err
	}
	createDisk, err := diskMaker(ctx, system, options)
	if err != nil {
		return err
	}
	hosts, err := existing(args)
	if err != nil {
		return err
	}
	if err := each(ctx, hosts, host.Host.Remove); err != nil {
		return err
	}
	if !keepKeys {
		if err := host.Forget(hosts...); err != nil {
			return err
		}
	}
	for _, h := range hosts {
		if err := createDisk(h); err != nil {
			return err
		}
	}
	return powerOn(ctx, hosts)
}

// cutVMOptions takes the flags for a virtual machine out of the arguments.
func cutVMOptions(args []string) (rest []string, options host.VMOptions, err error) {
	args, options.NoSubnet = cutFlag(args, "--no-subnet")
	args, options.TwoCPUs = cutFlag(args, "--two-cpus")
	args, userDataFile := cutOption(args, "--user-data")
	if userDataFile == "" {
		return args, options, nil
	}
	userData, err := os.ReadFile(userDataFile)
	options.UserData = string(userData)
	return args, options, err
}

// diskMaker checks the flags of `lab wipe`, and returns the function that gives a host such a disk.
func diskMaker(ctx context.Context, system string, options host.VMOptions) (func(host.Host) error, error) {
	if _, err := os.Stat(layout.Part(system, layout.MachineFile)); err == nil {
		return func(h host.Host) error { return h.CreateVM(ctx, layout.Part(system), options) }, nil
	}
	rootfs := layout.Rootfs()
	if system != "" {
		rootfs = layout.Part(system, "rootfs")
	}
	if _, err := os.Stat(rootfs); err != nil {
		return nil, fmt.Errorf("there is no system %q: `lab build systems` makes debian-11 and debian-13, "+
			"`lab build machines` vm and vm-redhat, and `lab build arm64` vm-arm64", system)
	}
	if options != (host.VMOptions{}) {
		return nil, errors.New("--no-subnet, --two-cpus and --user-data are for virtual machines: add --system vm")
	}
	return func(h host.Host) error { return h.CreateDisk(rootfs) }, nil
}

// cutOption takes a flag and its value out of the arguments.
func cutOption(args []string, flag string) (rest []string, value string) {
	at := slices.Index(args, flag)
	if at < 0 || at == len(args)-1 {
		return args, ""
	}
	return slices.Concat(args[:at], args[at+2:]), args[at+1]
}
