package remote

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	sessionRetry = 100 * time.Millisecond
	// With none of ours open, this many refusals in a row mean that no turn is coming.
	maxIdleRefusals = 50
)

// sessionQueue lets commands wait for room under sshd's MaxSessions, which shows only by refusing.
type sessionQueue struct {
	open  atomic.Int32
	freed chan struct{}
}

// openSession waits for a session. The caller calls releaseSession once sshd has closed it.
func (c *Conn) openSession(ctx context.Context) (*ssh.Session, error) {
	for idleRefusals := 0; ctx.Err() == nil; {
		session, err := c.client.NewSession()
		if err == nil {
			c.sessions.open.Add(1)
			return session, nil
		}
		if !errors.As(err, new(*ssh.OpenChannelError)) {
			return nil, c.lost(err)
		}
		pause := sessionRetry
		if c.sessions.open.Load() > 0 {
			idleRefusals, pause = 0, 10*sessionRetry
		} else {
			idleRefusals++
		}
		if idleRefusals == maxIdleRefusals {
			return nil, c.hop.failure(LoginRefused, fmt.Errorf("sshd allows no session: %w", err),
				"Raise MaxSessions in the host's sshd_config.")
		}
		select {
		case <-c.sessions.freed:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// releaseSession wakes one waiter. It asks sshd something first: sshd frees a session only after
// it has seen our side close, and the reply shows that it has.
func (c *Conn) releaseSession() {
	c.sessions.open.Add(-1)
	_, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil)
	select {
	case c.sessions.freed <- struct{}{}:
	default:
	}
}
