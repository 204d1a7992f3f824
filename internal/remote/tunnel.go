package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
)

// tunnelLinger is how long a closed tunnel may take to deliver its last write.
const tunnelLinger = 15 * time.Second

// Dial connects to addr as seen from the host. ctx covers only the dialling.
// If sshd forbids that, the error wraps ErrForwardingDisabled.
func (c *Conn) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	dialling, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()

	channel, err := c.client.DialContext(dialling, network, addr)
	var refusal *ssh.OpenChannelError
	switch {
	case err == nil:
		return newTunnel(c.life, channel), nil
	case !c.alive():
		return nil, context.Cause(c.life)
	case errors.As(err, &refusal) && refusal.Reason == ssh.Prohibited:
		err = ErrForwardingDisabled
	case refusal != nil:
		err = errors.New(refusal.Message)
	}
	return nil, fmt.Errorf("tunnel to %s through %s: %w", addr, c.hop.Address, err)
}

// tunnel puts a pipe in each direction between its user and an SSH channel. A bare channel
// has no deadlines, and closing it does not wake a reader until the other end agrees.
type tunnel struct {
	life    context.Context
	channel net.Conn
	in, out net.Conn
	sent    chan struct{} // closed when nothing more will be sent
	unwatch func() bool
}

func newTunnel(life context.Context, channel net.Conn) *tunnel {
	in, received := net.Pipe()
	out, toSend := net.Pipe()
	t := &tunnel{life: life, channel: channel, in: in, out: out, sent: make(chan struct{})}
	t.unwatch = context.AfterFunc(life, func() { _, _ = received.Close(), toSend.Close() })
	go func() {
		_, _ = io.Copy(received, channel)
		_ = received.Close()
	}()
	go func() {
		defer close(t.sent)
		_, _ = io.Copy(channel, toSend)
		_ = toSend.Close()
		if half, ok := channel.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	return t
}

func (t *tunnel) Read(p []byte) (int, error)  { return t.explain(t.in.Read(p)) }
func (t *tunnel) Write(p []byte) (int, error) { return t.explain(t.out.Write(p)) }

// explain keeps a lost host from looking like the orderly end of the stream.
func (t *tunnel) explain(n int, err error) (int, error) {
	if err != nil && t.life.Err() != nil {
		return n, context.Cause(t.life)
	}
	return n, err
}

// CloseWrite sends EOF, and leaves the tunnel open for reading.
func (t *tunnel) CloseWrite() error { return t.out.Close() }

func (t *tunnel) Close() error {
	t.unwatch()
	go func() {
		select {
		case <-t.sent:
		case <-time.After(tunnelLinger):
		}
		_ = t.channel.Close()
	}()
	return errors.Join(t.in.Close(), t.out.Close())
}

func (t *tunnel) LocalAddr() net.Addr  { return t.channel.LocalAddr() }
func (t *tunnel) RemoteAddr() net.Addr { return t.channel.RemoteAddr() }

func (t *tunnel) SetDeadline(at time.Time) error {
	return errors.Join(t.SetReadDeadline(at), t.SetWriteDeadline(at))
}

// A pipe refuses a deadline once its far end has closed. A socket does not, and the next Read or Write tells.

func (t *tunnel) SetReadDeadline(at time.Time) error {
	_ = t.in.SetReadDeadline(at)
	return nil
}

func (t *tunnel) SetWriteDeadline(at time.Time) error {
	_ = t.out.SetWriteDeadline(at)
	return nil
}
