//go:build linux

package host

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/lab/command"
	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
	"github.com/slipway/terraform-provider-slipway/internal/lab/network"
)

const bootTimeout = 90 * time.Second

// Start powers the host on, with a bare disk if it has none, and waits until sshd answers.
func (h Host) Start(ctx context.Context) error {
	return layout.Locked(h.String(), func() error {
		if !h.IsOn(ctx) {
			if err := h.boot(ctx); err != nil {
				return h.withConsole(err)
			}
		}
		return h.withConsole(h.awaitSSH(ctx))
	})
}

// Stop cuts the power.
func (h Host) Stop(ctx context.Context) error {
	return layout.Locked(h.String(), func() error { return h.cutPower(ctx) })
}

// Remove cuts the power and deletes the disk.
func (h Host) Remove(ctx context.Context) error {
	return layout.Locked(h.String(), func() error {
		if err := h.cutPower(ctx); err != nil {
			return err
		}
		return os.RemoveAll(h.path())
	})
}

func (h Host) cutPower(ctx context.Context) error {
	// The cable goes first: a host without power closes no connections.
	network.Unplug(ctx, h.String())
	// This kills process 1, and with it the whole PID namespace, pods included.
	_, err := command.Output(runc(ctx, "delete", "--force", h.String()))
	return err
}

func (h Host) boot(ctx context.Context) error {
	// A host that shut itself down, or half booted, is still on runc's books.
	if err := h.cutPower(ctx); err != nil {
		return err
	}
	if err := h.CreateDisk(layout.Rootfs()); err != nil {
		return err
	}
	config, err := json.Marshal(h.spec())
	if err != nil {
		return err
	}
	if err := os.WriteFile(h.path("config.json"), config, 0o600); err != nil {
		return err
	}
	console, err := os.Create(h.path("console.log"))
	if err != nil {
		return err
	}
	defer console.Close()

	// The overlay is mounted where only this host sees it, so it goes when the host does.
	err = network.Do(func() error {
		if err := h.mountDisk(); err != nil {
			return err
		}
		create := runc(ctx, "create", "--bundle", h.path(), h.String())
		create.Stdout, create.Stderr = console, console
		return create.Run()
	})
	if err != nil {
		return fmt.Errorf("create the container: %w", err)
	}
	if err := network.Plug(ctx, h.String(), h.state(ctx).Pid, h.Address()); err != nil {
		return err
	}
	_, err = command.Output(runc(ctx, "start", h.String()))
	return err
}

func (h Host) awaitSSH(ctx context.Context) error {
	deadline := time.Now().Add(bootTimeout)
	return network.Do(func() error {
		for try := 1; ; try++ {
			err := readBanner(ctx, netip.AddrPortFrom(h.Address(), 22))
			switch {
			case err == nil:
				return nil
			case time.Now().After(deadline):
				return fmt.Errorf("sshd gave no answer in %s: %w", bootTimeout, err)
			case try%40 == 0 && !h.IsOn(ctx):
				return errors.New("it stopped while booting")
			}
			time.Sleep(25 * time.Millisecond)
		}
	})
}

func readBanner(ctx context.Context, address netip.AddrPort) error {
	dialer := net.Dialer{Timeout: 200 * time.Millisecond}
	conn, err := dialer.DialContext(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(5 * time.Second)); err != nil {
		return err
	}
	_, err = bufio.NewReader(conn).ReadString('\n')
	return err
}

// withConsole adds what runc and the boot script said to an error.
func (h Host) withConsole(err error) error {
	if err == nil {
		return nil
	}
	console, _ := os.ReadFile(h.path("console.log"))
	return fmt.Errorf("%w\n%s", err, command.Tail(string(console)))
}
