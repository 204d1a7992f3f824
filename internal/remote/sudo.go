package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"
)

// startTimeout allows for a sudo that waits on DNS or LDAP.
const startTimeout = time.Minute

const checkSudoPassword = "Check sudo_password in the provider's ssh block."

// sudoGate lets commands through one at a time until one has become root,
// so that a wrong password is tried once and does not lock the account.
type sudoGate struct {
	password string
	passed   atomic.Bool
	turn     chan struct{}
	refusal  error // guarded by turn
}

// start returns a process that is root and waits for its script.
func (c *Conn) start(ctx context.Context, script string) (*process, error) {
	gate, first := &c.sudo, false
	if !gate.passed.Load() {
		select {
		case gate.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		first = !gate.passed.Load()
		if first {
			defer func() { <-gate.turn }()
		} else {
			<-gate.turn
		}
	}
	if first && gate.refusal != nil {
		return nil, gate.refusal
	}

	p, err := c.launch(ctx, script)
	if err != nil {
		return nil, err
	}
	passwordSent, err := c.becomeRoot(ctx, p)
	if err == nil {
		gate.passed.Store(true)
		return p, nil
	}
	if first && passwordSent && failedAs(err, SudoRefused) {
		gate.refusal = err
	}
	return nil, err
}

func (c *Conn) becomeRoot(ctx context.Context, p *process) (passwordSent bool, err error) {
	var noise tail
	isRoot := make(chan bool, 1)
	go func() { isRoot <- p.skipTo(p.tag.root(), &noise) }()
	timeout := time.After(startTimeout)
	for {
		select {
		case <-p.stderr.prompts:
			if passwordSent {
				return true, c.hop.failure(SudoRefused,
					fmt.Errorf("the password of user %s was not accepted", c.hop.User), checkSudoPassword)
			}
			passwordSent = true
			_, _ = io.WriteString(p.stdin, c.sudo.password+"\n") // if sudo is gone, its exit tells why
		case ok := <-isRoot:
			if ok {
				return passwordSent, nil
			}
			if err := c.wait(ctx, p); err != nil && !errors.As(err, new(*ExitError)) {
				return passwordSent, err
			}
			return passwordSent, c.notRoot(p, &noise, "it ended without a word")
		case <-timeout:
			return passwordSent, c.notRoot(p, &noise, fmt.Sprintf("no answer within %s", startTimeout))
		case <-ctx.Done():
			return passwordSent, ctx.Err()
		}
	}
}

// notRoot explains a session that never got as far as the script. sudo ran under LC_ALL=C, so it spoke English.
func (c *Conn) notRoot(p *process, stdout *tail, otherwise string) *ConnectError {
	user, said := c.hop.User, p.stderr.lastLines()
	if !p.stderr.reachedSudo() {
		said = cmp.Or(strings.TrimSpace(stdout.lastLines()+"\n"+said), otherwise)
		return c.hop.failure(LoginRefused, fmt.Errorf("the shell of user %s ran no command: %s", user, said),
			"Log in as a user who may run commands, and whose shell rc waits for no input.")
	}
	next := fmt.Sprintf("Allow user %s to run any command with sudo, or log in as root.", user)
	switch {
	case strings.Contains(said, "must have a tty"):
		said += " (requiretty is set in sudoers)"
		next = fmt.Sprintf("Add \"Defaults:%s !requiretty\" to the host's sudoers, or log in as root.", user)
	case strings.Contains(said, "password is required"), strings.Contains(said, "authentication is required"):
		next = fmt.Sprintf("Set sudo_password in the provider's ssh block, or give user %s NOPASSWD in sudoers.", user)
	case strings.Contains(said, "incorrect password"):
		next = checkSudoPassword
	case strings.Contains(said, "not found"):
		next = "Install sudo on the host, or log in as root."
	}
	return c.hop.failure(SudoRefused, errors.New(cmp.Or(said, otherwise)), next)
}
