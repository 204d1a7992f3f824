package host

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

const (
	heartbeat = 5 * time.Second
	// lockLapse is how long a host keeps the lock of an apply that has gone silent.
	lockLapse = 30 * time.Second
	// lockWait outlasts a lapse, so that only a live holder is ever reported.
	lockWait = 90 * time.Second
)

// lockTable holds this process's locks on hosts, by route.
type lockTable struct {
	token string
	mutex sync.Mutex
	locks map[string]*lock
}

// lock is a host's flock, shared by the resources of one apply.
type lock struct {
	// roles admits one resource per role, so that a create and a delete of the same thing take turns.
	roles   map[Role]chan struct{}
	mutex   sync.Mutex
	users   int
	release func()
}

// BusyError names the holder of a host's lock.
type BusyError struct{ Host, Holder string }

func (e *BusyError) Error() string {
	return fmt.Sprintf("%s: take the host's lock: still held after %s by %s\n"+
		"  Next: let that apply finish, then run this one again. The lock of a dead apply lapses within %s.",
		e.Host, lockWait, e.Holder, lockLapse)
}

func newLockTable() *lockTable { return &lockTable{token: rand.Text(), locks: map[string]*lock{}} }

func (t *lockTable) of(spec Spec) *lock {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.locks[spec.Route()] == nil {
		t.locks[spec.Route()] = &lock{roles: map[Role]chan struct{}{
			RoleEtcd: make(chan struct{}, 1), RoleKubelet: make(chan struct{}, 1),
		}}
	}
	return t.locks[spec.Route()]
}

// Lock takes the lock of every host that answers and is not in maintenance.
func (c *Connector) Lock(ctx context.Context, role Role, specs []Spec) (unlock func(), err error) {
	specs = slices.DeleteFunc(slices.Clone(specs), func(s Spec) bool { return s.Maintenance })
	slices.SortFunc(specs, func(a, b Spec) int { return strings.Compare(a.Route(), b.Route()) })
	specs = slices.CompactFunc(specs, func(a, b Spec) bool { return a.Route() == b.Route() })

	turns, held := make([]func(), len(specs)), make([]func(), len(specs))
	unlock = func() { c.releaseAll(held); c.releaseAll(turns) }
	for i, spec := range specs {
		turn := c.locks.of(spec).roles[role]
		select {
		case turn <- struct{}{}:
			turns[i] = func() { <-turn }
		case <-ctx.Done():
			unlock()
			return nil, context.Cause(ctx)
		}
	}

	// Locks are nearly always free, so try all at once.
	// A wait holds only those that sort before, so that two applies cannot deadlock.
	for next := 0; next < len(specs); next++ {
		busy := make([]bool, len(specs))
		if converge.Each(c.Parallel, specs[next:], func(i int, spec Spec) (err error) {
			held[next+i], err = c.Host(spec).lock(ctx, 0)
			busy[next+i] = err != nil
			return err
		}) == nil {
			break
		}
		next = slices.Index(busy, true)
		c.releaseAll(held[next:])
		held[next], err = c.Host(specs[next]).lock(ctx, lockWait)
		if err != nil {
			unlock()
			return nil, err
		}
	}
	return unlock, nil
}

func (c *Connector) releaseAll(releases []func()) {
	converge.ForEach(c.Parallel, releases, func(_ int, release func()) {
		if release != nil {
			release()
		}
	})
	clear(releases)
}

// lock takes the host's lock, and returns the function that releases it.
// If that fails for any reason other than another holder, it returns neither a function nor an error.
// The observation that follows reports that reason, and a step on such a host fails for want of the lock.
func (h Host) lock(ctx context.Context, wait time.Duration) (func(), error) {
	l := h.connector.locks.of(h.Spec)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.users == 0 {
		release, answer := h.hold(ctx, wait)
		if answer != "held" {
			release()
			if holder, busy := strings.CutPrefix(answer, "busy: "); busy {
				return nil, &BusyError{Host: h.Name, Holder: holder}
			}
			return nil, context.Cause(ctx)
		}
		l.release = release
	}
	l.users++
	return func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.users--
		if l.users == 0 {
			l.release()
		}
	}, nil
}

// hold starts the script that holds the flock, and returns its first line.
func (h Host) hold(ctx context.Context, wait time.Duration) (release func(), answer string) {
	// The lock must outlive a Ctrl-C for as long as a disruptive step does.
	holding, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abort)()
	beats, beat := io.Pipe()
	answers, answering := io.Pipe()
	ended := make(chan struct{})
	go func() {
		script := lockLibrary + Call("hold_lock", h.connector.locks.token, whoAmI(), seconds(wait), seconds(lockLapse))
		_, err := h.send(holding, remote.Command{Script: string(script), Stdin: beats, Stdout: answering})
		answering.CloseWithError(err)
		beats.CloseWithError(err)
		close(ended)
	}()
	go func() {
		for {
			select {
			case <-ended:
				return
			case <-time.After(heartbeat):
				_, _ = io.WriteString(beat, "\n") // A lost lock shows in the next step.
			}
		}
	}()
	answer, _ = bufio.NewReader(answers).ReadString('\n')
	return func() {
		_ = beat.Close()
		<-ended
		abort()
	}, strings.TrimSpace(answer)
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }

func whoAmI() string {
	name := "someone"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	machine, _ := os.Hostname()
	return fmt.Sprintf("%s@%s (process %d, since %s)", name, machine, os.Getpid(),
		time.Now().UTC().Format(time.RFC3339))
}

// Relock takes the host's lock again after the host has rebooted, for all of this process that had it.
func (h Host) Relock(ctx context.Context) error {
	l := h.connector.locks.of(h.Spec)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.users == 0 {
		return errors.New("this apply did not hold the host's lock")
	}
	l.release()
	release, answer := h.hold(ctx, lockWait)
	l.release = release
	if holder, busy := strings.CutPrefix(answer, "busy: "); busy {
		return &BusyError{Host: h.Name, Holder: holder}
	}
	if answer != "held" {
		return cmp.Or(context.Cause(ctx), errors.New("the host's lock cannot be taken"))
	}
	return nil
}
