package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/remote/sshconfig"
)

// proxyProcess is a connection over the stdin and stdout of a ProxyCommand.
type proxyProcess struct {
	net.Conn
	stop   context.CancelFunc
	stderr tail
	// ended is closed once exit is set.
	ended chan struct{}
	exit  error
}

// startProxyCommand runs the command until the connection is closed.
func startProxyCommand(command string) (*proxyProcess, error) {
	life, stop := context.WithCancel(context.Background())
	ours, theirs := net.Pipe()
	p := &proxyProcess{Conn: ours, stop: stop, ended: make(chan struct{})}
	process := sshconfig.LocalCommand(life, command)
	process.Stdout, process.Stderr, process.WaitDelay = theirs, &p.stderr, time.Second
	stdin, err := process.StdinPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		stop()
		return nil, err
	}
	go func() {
		_, _ = io.Copy(stdin, theirs) // The command's exit tells why it ended.
		_ = stdin.Close()
	}()
	go func() {
		if err := process.Wait(); life.Err() == nil {
			p.exit = err
		}
		close(p.ended)
		_ = theirs.Close()
	}()
	return p, nil
}

// Close ends the command and its children.
func (p *proxyProcess) Close() error {
	p.stop()
	return p.Conn.Close()
}

// failure is what the command has said, if it has failed or has been stopped.
// The command's own line may hold a token, and is left out.
func (p *proxyProcess) failure() error {
	<-p.ended
	said := p.stderr.lastLines()
	switch {
	case p.exit != nil:
		return fmt.Errorf("%w: %s", p.exit, said)
	case said != "":
		return errors.New(said)
	}
	return nil
}
