package remote

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// cable stands between us and a server. Unplugged, it swallows traffic as a host without power does.
type cable struct {
	target    Target
	dials     atomic.Int32
	drops     atomic.Int32 // how many more connections to hang up on
	unplugged atomic.Bool
}

func newCable(t *testing.T, s *sshd) *cable {
	c := &cable{}
	carry := func(to, from net.Conn) {
		buf := make([]byte, 32<<10)
		for n, err := from.Read(buf); err == nil; n, err = from.Read(buf) {
			if !c.unplugged.Load() {
				_, _ = to.Write(buf[:n])
			}
		}
		_ = to.Close()
	}
	l := serve(t, func(client net.Conn) {
		c.dials.Add(1)
		if c.drops.Add(-1) >= 0 {
			return
		}
		if server, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", s.port)); err == nil {
			go carry(server, client)
			carry(client, server)
		}
	})
	c.target = Target{Address: "127.0.0.1", Port: portOf(l)}
	return c
}

func echoServer(t *testing.T) string {
	return serve(t, func(conn net.Conn) { _, _ = io.Copy(conn, conn) }).Addr().String()
}

func behind(bastion *sshd, profile Profile) Profile {
	profile.Bastions = append(profile.Bastions,
		Bastion{Address: "127.0.0.1", Login: Login{Port: bastion.port, PrivateKey: bastion.key.private}})
	return profile
}

func TestCallersShareOneConnection(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	pool := newPool(t, s.profile())
	var group errgroup.Group
	for range 10 {
		group.Go(func() error {
			_, err := pool.Connect(t.Context(), s.target())
			return err
		})
	}
	assert.NilError(t, group.Wait())
	s.wantLogged(t, "Accepted publickey", 1)

	conn, err := pool.Connect(t.Context(), s.target())
	assert.NilError(t, err)
	_, err = conn.Run(t.Context(), Command{Script: "echo; sleep 3600", Stdout: writerFunc(pool.Close)})
	assert.DeepEqual(t, errors.Is(err, errPoolClosed), true)
}

func TestSilentHostCostsOneTimeout(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	cable := newCable(t, s)
	cable.unplugged.Store(true)
	profile := s.profile()
	profile.ConnectTimeout = 500 * time.Millisecond
	pool := newPool(t, profile)
	_, first := pool.Connect(t.Context(), cable.target)
	assert.DeepEqual(t, failedWith(t, first, Unreachable).Summary(), fmt.Sprintf("unreachable at "+
		"127.0.0.1:%d", cable.target.Port))
	_, second := pool.Connect(t.Context(), cable.target)
	assert.DeepEqual(t, errors.Is(second, first), true)
}

func TestFailureIsForgotten(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	s.write(t, "etc/authorized_keys", "")
	pool := newPool(t, s.profile())
	pool.failureMemory = 0
	_, err := pool.Connect(t.Context(), s.target())
	_ = failedWith(t, err, LoginRefused)
	s.write(t, "etc/authorized_keys", s.key.public)
	_, err = pool.Connect(t.Context(), s.target())
	assert.NilError(t, err)
}

func TestDroppedHandshakeIsRetried(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	cable := newCable(t, s)
	for _, profile := range []Profile{s.profile(), behind(startSSHD(t), s.profile())} {
		cable.drops.Store(2)
		connect(t, profile, cable.target)
	}
	assert.Equal(t, int(cable.dials.Load()), 6)
}

func TestPowerLossFailsCommandsAndTunnels(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	cable := newCable(t, s)
	pool := newPool(t, behind(startSSHD(t), s.profile()))
	pool.keepAliveInterval = 500 * time.Millisecond
	conn, err := pool.Connect(t.Context(), cable.target)
	assert.NilError(t, err)
	tunnel, err := conn.Dial(t.Context(), "tcp", echoServer(t))
	assert.NilError(t, err)

	_, err = conn.Run(t.Context(),
		Command{Script: "echo; sleep 3600", Stdout: writerFunc(func() { cable.unplugged.Store(true) })})
	_ = failedWith(t, err, Unreachable)
	_, err = tunnel.Read(make([]byte, 1))
	_ = failedWith(t, err, Unreachable)

	cable.unplugged.Store(false)
	conn, err = pool.Connect(t.Context(), cable.target)
	assert.NilError(t, err)
	assert.DeepEqual(t, run(t, conn, "echo back"), "back\n")
}

func TestSixHostsBehindTwoTightBastions(t *testing.T) {
	newHome(t)
	limits := []string{"MaxStartups 2", "MaxSessions 2"}
	outer, inner, s := startSSHD(t, limits...), startSSHD(t, limits...), startSSHD(t, limits...)
	pool := newPool(t, behind(inner, behind(outer, s.profile())))
	var group errgroup.Group
	for range 6 {
		target := newCable(t, s).target
		group.Go(func() error {
			conn, err := pool.Connect(t.Context(), target)
			if err == nil {
				_, err = conn.Run(t.Context(), Command{Script: "true"})
			}
			return err
		})
	}
	assert.NilError(t, group.Wait())
	outer.wantLogged(t, "Accepted publickey", 1)
	inner.wantLogged(t, "Accepted publickey", 1)
}

func TestProxyJump(t *testing.T) {
	newHome(t)
	gate, s := startSSHD(t), startSSHD(t)
	writeHome(t, "~/.ssh/config", fmt.Sprintf(
		"Host h1\nPort %d\nProxyJump gate\nHost gate\nPort %d\nIdentityFile %s\nHost *\nHostName 127.0.0.1\n",
		s.port, gate.port, writeHome(t, "~/gate", gate.key.private)))
	connect(t, s.profile(), Target{Address: "h1"})
	gate.wantLogged(t, "Accepted publickey", 1)
}

func TestDeadBastionIsNamed(t *testing.T) {
	newHome(t)
	address := fmt.Sprintf("127.0.0.1:%d", freePort(t))
	failure := refused(t, Profile{Bastions: []Bastion{{Address: address}}},
		Target{Address: "127.0.0.1", Port: freePort(t)}, Unreachable)
	assert.DeepEqual(t, failure.Summary(), "bastion unreachable at "+address)
}

func TestTunnel(t *testing.T) {
	newHome(t)
	conn := startSSHD(t).connect(t)
	tunnel, err := conn.Dial(t.Context(), "tcp", echoServer(t))
	assert.NilError(t, err)
	assert.NilError(t, tunnel.SetReadDeadline(time.Now()))
	_, err = tunnel.Read(make([]byte, 1))
	assert.DeepEqual(t, errors.Is(err, os.ErrDeadlineExceeded), true)

	assert.NilError(t, tunnel.SetDeadline(time.Time{}))
	_, err = io.WriteString(tunnel, "hello")
	assert.NilError(t, errors.Join(err, tunnel.(interface{ CloseWrite() error }).CloseWrite()))
	echo, err := io.ReadAll(tunnel)
	assert.NilError(t, errors.Join(err, tunnel.Close()))
	assert.DeepEqual(t, string(echo), "hello")

	_, err = conn.Dial(t.Context(), "tcp", fmt.Sprintf("127.0.0.1:%d", freePort(t)))
	assert.Check(t, is.Contains(fmt.Sprint(err), "Connection refused"))
}

func TestForbiddenForwardingIsNamed(t *testing.T) {
	for _, setting := range []string{"DisableForwarding yes", "AllowTcpForwarding no"} {
		t.Run(setting, func(t *testing.T) {
			newHome(t)
			s := startSSHD(t, setting)
			_, err := s.connect(t).Dial(t.Context(), "tcp", echoServer(t))
			assert.DeepEqual(t, errors.Is(err, ErrForwardingDisabled), true)
			assert.Check(t,
				is.Contains(refused(t, behind(s, s.profile()), s.target(), Unreachable).Next, "AllowTcpForwarding"))
		})
	}
}
