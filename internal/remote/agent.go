package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/slipway/terraform-provider-slipway/internal/remote/sshconfig"
)

// agentSigners returns the keys in ssh-agent, usable until ctx ends. A missing agent has none.
func agentSigners(ctx context.Context, socket string) []ssh.Signer {
	if socket == sshconfig.NoAgent {
		return nil
	}
	conn, err := dialAgent(ctx, cmp.Or(socket, os.Getenv("SSH_AUTH_SOCK")))
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// Given a Closer, the client may read and write at once, which a Windows pipe cannot do.
	signers, _ := agent.NewClient(struct{ io.ReadWriter }{conn}).Signers()
	return signers
}

func dialAgent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	const pipes = `\\.\pipe\`
	if socket == "" && runtime.GOOS == "windows" {
		socket = pipes + "openssh-ssh-agent"
	}
	if strings.HasPrefix(socket, pipes) {
		return openPipe(ctx, socket)
	}
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}

// openPipe waits its turn: a Windows pipe takes one new client at a time, and logins come many at once.
func openPipe(ctx context.Context, name string) (io.ReadWriteCloser, error) {
	const errorPipeBusy, pause = syscall.Errno(231), 10 * time.Millisecond
	for {
		pipe, err := os.OpenFile(name, os.O_RDWR, 0)
		if !errors.Is(err, errorPipeBusy) || !sleep(ctx, pause) {
			return pipe, err
		}
	}
}
