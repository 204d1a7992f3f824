package remote

import (
	"bufio"
	"context"
	"errors"
	"io"

	"golang.org/x/crypto/ssh"
)

// process is the remote end of one command.
type process struct {
	tag    tag
	script string // sealed
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr *stderrLog
	exited chan error
}

// launch starts the conversation in a new session, which is closed when ctx ends.
func (c *Conn) launch(ctx context.Context, script string) (*process, error) {
	session, err := c.openSession(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = session.Close() })

	t := newTag()
	stderr := &stderrLog{tag: t, prompts: make(chan struct{}, 2)}
	p := &process{tag: t, script: t.seal(script), stderr: stderr, exited: make(chan error, 1)}
	session.Stderr = p.stderr
	stdin, inErr := session.StdinPipe()
	stdout, outErr := session.StdoutPipe()
	p.stdin, p.stdout = stdin, bufio.NewReader(stdout)
	if err := errors.Join(inErr, outErr, session.Start(t.commandLine(p.script, c.sudo.password != ""))); err != nil {
		go c.releaseSession()
		return nil, c.lost(err)
	}
	go func() {
		p.exited <- session.Wait()
		c.releaseSession()
	}()
	return p, nil
}

// skipTo reads stdout up to and including the line mark, and reports whether it came.
func (p *process) skipTo(mark string, skipped io.Writer) bool {
	for {
		line, err := p.stdout.ReadSlice('\n')
		if string(line) == mark {
			return true
		}
		_, _ = skipped.Write(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return false
		}
	}
}

func (c *Conn) wait(ctx context.Context, p *process) error {
	select {
	case err := <-p.exited:
		var exit *ssh.ExitError
		switch {
		case err == nil:
			return nil
		case errors.As(err, &exit):
			return &ExitError{Status: exit.ExitStatus(), Stderr: p.stderr.lastLines()}
		default:
			return c.lost(err)
		}
	case <-ctx.Done():
		return ctx.Err()
	}
}
