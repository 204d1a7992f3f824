//go:build linux

// Command lab runs throw-away hosts, and a small internet for them, on one Linux machine.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
)

const usage = `Usage:
  lab up N                  boot bare hosts h1 to hN; those already up stay
  lab run -- CMD...         run a command on the lab's network
  lab exec HOST -- CMD...   run a command as root on a host, without SSH
  lab stop HOST...          cut the power
  lab start HOST...         power on
  lab wipe HOST...          replace with bare hosts that have new host keys
  lab down                  remove the hosts and the network
  lab status                list the hosts
  lab internet off|on       make the file server, apt repository and registry refuse all, or serve again
  lab network KIND          drop what a cloud drops: open, source-check, no-ipip or no-tunnels
  lab requests              print every request for a file, package or image
  lab build SET             build the parts for: demo, all, fleet, hub, systems, machines, arm64,
                            charts, conformance, linters, release or docs

Flags, anywhere after the command:
  --system NAME             wipe: debian-11, debian-13, or a virtual machine: vm, vm-redhat or vm-arm64
  --no-subnet               wipe: give a virtual machine a /32 address
  --two-cpus                wipe: give a virtual machine a second processor
  --user-data FILE          wipe: give cloud-init this file
  --keep-known-host         wipe, down: leave the old keys in known_hosts
  --force                   up: allow more than 15 hosts
`

var errUsage = errors.New("bad usage")

// Other threads move into the lab's namespaces. The main one must not: /proc/self describes it.
func init() { runtime.LockOSThread() }

func main() {
	err := dispatch(context.Background(), os.Args[1:])
	switch {
	case errors.Is(err, errUsage):
		fmt.Fprint(os.Stderr, usage)
		os.Exit(2)
	case err != nil:
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errUsage
	}
	name, args := args[0], args[1:]
	switch name {
	case "help", "-h", "--help":
		fmt.Print(usage)
		return nil
	case "build":
		syscall.Umask(0o022) // hosts' users must be able to read what is built
		return build(ctx, args)
	}

	commands := map[string]func(context.Context, []string) error{
		"up": up, "run": run, "exec": execOnHost, "stop": stop, "start": start, "wipe": wipe,
		"down": down, "status": status, "requests": requests, "internet": switchInternet, "serve": serve,
		"network": setNetwork,
	}
	do, ok := commands[name]
	if !ok {
		return errUsage
	}
	if os.Geteuid() != 0 {
		return errNotRoot
	}
	if name != "run" {
		syscall.Umask(0o022)
	}
	return do(ctx, args)
}
