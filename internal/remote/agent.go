package remote

import (
	"context"
	"io"
	"net"
	"os"
	"runtime"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// agentSigners returns the keys in ssh-agent, usable until ctx ends. A missing agent has none.
func agentSigners(ctx context.Context) []ssh.Signer {
	conn, err := dialAgent(ctx)
	if err != nil {
		return nil
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// Given a Closer, the client may read and write at once, which a Windows pipe cannot do.
	signers, _ := agent.NewClient(struct{ io.ReadWriter }{conn}).Signers()
	return signers
}

func dialAgent(ctx context.Context) (io.ReadWriteCloser, error) {
	const pipes = `\\.\pipe\`
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" && runtime.GOOS == "windows" {
		socket = pipes + "openssh-ssh-agent"
	}
	if strings.HasPrefix(socket, pipes) {
		return os.OpenFile(socket, os.O_RDWR, 0)
	}
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}
