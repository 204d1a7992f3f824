package remote

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestProxyCommandCarriesTheConnection(t *testing.T) {
	home := newHome(t)
	s := startSSHD(t)
	direct, dials := countingTarget(t)
	writeConfig(t, `Host node
HostName 127.0.0.1
ProxyCommand sh -c 'echo %%n %%h %%p %%r 100%%%% >~/tokens; exec busybox nc 127.0.0.1 %d' # a comment`, s.port)
	conn := connect(t, s.profile(), Target{Address: "node", Port: direct.Port})
	assert.DeepEqual(t, run(t, conn, "echo in"), "in\n")
	assert.Equal(t, int(dials.Load()), 0)
	assert.DeepEqual(t, readFile(t, home+"/tokens"), fmt.Sprintf("node 127.0.0.1 %d root 100%%\n", direct.Port))
}

func TestTheFirstBastionIsReachedAsTheConfigurationSays(t *testing.T) {
	outer, gate, s := startSSHD(t), startSSHD(t), startSSHD(t)
	gate.write(t, "etc/authorized_keys", s.key.public)
	outer.write(t, "etc/authorized_keys", s.key.public)
	withBastion := s.profile()
	withBastion.Bastions = []Bastion{{Address: "gate"}}
	const jumpToGate = "Host 127.0.0.1\nProxyJump gate\nHost gate\nHostName 127.0.0.1\n"

	for name, profile := range map[string]Profile{"ProxyJump": s.profile(), "a bastion block": withBastion} {
		t.Run("by ProxyCommand, when named by "+name, func(t *testing.T) {
			newHome(t)
			direct, dials := countingTarget(t)
			writeConfig(t, jumpToGate+"Port %d\nProxyCommand busybox nc 127.0.0.1 %d", direct.Port, gate.port)
			connect(t, profile, s.target())
			assert.Equal(t, int(dials.Load()), 0)
		})
	}
	t.Run("by ProxyJump, when named by a bastion block", func(t *testing.T) {
		newHome(t)
		writeConfig(t, jumpToGate+"Port %d\nProxyJump outer:%d\nHost outer\nHostName 127.0.0.1", gate.port, outer.port)
		connect(t, withBastion, s.target())
		outer.wantLogged(t, "Accepted publickey", 1)
	})
}

func TestAliasesOfOneAddressKeepTheirOwnProxies(t *testing.T) {
	newHome(t)
	east, west := startSSHD(t), startSSHD(t)
	west.write(t, "etc/authorized_keys", east.key.public)
	const entry = "Host %s\nHostName 127.0.0.1\nHostKeyAlias %[1]s\nProxyCommand busybox nc 127.0.0.1 %d\n"
	writeConfig(t, "%s", fmt.Sprintf(entry, "east", east.port)+fmt.Sprintf(entry, "west", west.port))
	pool, port := newPool(t, east.profile()), freePort(t)
	for alias, s := range map[string]*sshd{"east": east, "west": west} {
		conn, err := pool.Connect(t.Context(), Target{Address: alias, Port: port})
		assert.NilError(t, err)
		assert.DeepEqual(t, conn.HostKey(), s.hostKeys["ed25519"].public)
	}
}

func TestAFailedProxyCommandIsQuotedAndNotBypassed(t *testing.T) {
	home := newHome(t)
	writeConfig(t, `ProxyCommand sh -c 'echo run >>~/runs; echo the token has expired >&2; exit 3' --token=hunter2`)
	target, dials := countingTarget(t)
	failure := refused(t, Profile{}, target, Unreachable)
	assert.Check(t, is.Contains(failure.Next, "~/.ssh/config line 1"))
	assert.Check(t, is.Contains(failure.Next, "exit status 3: the token has expired"))
	assert.DeepEqual(t, strings.Contains(failure.Error()+failure.Next, "hunter2"), false)
	assert.Equal(t, int(dials.Load()), 0)
	assert.DeepEqual(t, readFile(t, home+"/runs"), "run\n")
}

func TestAProxyCommandThatSSHDDroppedIsRunAgain(t *testing.T) {
	newHome(t)
	s := startSSHD(t)
	cable := newCable(t, s)
	cable.drops.Store(2)
	writeConfig(t, "ProxyCommand busybox nc %%h %%p")
	connect(t, s.profile(), cable.target)
	assert.Equal(t, int(cable.dials.Load()), 3)
}

func TestAProxyCommandEndsWithItsPoolAndNotWithCtrlC(t *testing.T) {
	home := newHome(t)
	s := startSSHD(t)
	writeConfig(t, `ProxyCommand sh -c 'sleep 3600 & echo $! >~/pid; busybox nc %%h %%p; wait'`)
	pool := newPool(t, s.profile())
	_, err := pool.Connect(t.Context(), s.target())
	assert.NilError(t, err)
	child, err := strconv.Atoi(strings.TrimSpace(readFile(t, home+"/pid")))
	assert.NilError(t, err)
	group, err := syscall.Getpgid(child)
	assert.NilError(t, err)
	if group == syscall.Getpgrp() {
		t.Error("the command is in our process group, to which a terminal sends Ctrl-C")
	}

	pool.Close()
	eventually(t, "the command's child has ended", func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", child))
		return err != nil || strings.Contains(string(status), "zombie")
	})
}

func TestNamesStayTextInCommands(t *testing.T) {
	for _, config := range []string{"ProxyCommand echo %r %h %n", `Match exec "echo %r %h %n"`} {
		for _, text := range []string{
			"a;touch ~/ran", "$(touch ~/ran)", "`touch ~/ran`", "a'b", "a\ntouch ~/ran", "a b", "-oOption", "~", "*",
		} {
			home := newHome(t)
			writeConfig(t, "%s", "HostName 127.0.0.1\n"+config)
			port := freePort(t)
			asUser := refused(t, Profile{Login: Login{User: text}}, Target{Address: "node", Port: port}, Forbidden)
			assert.Check(t, is.Contains(asUser.Summary(), strconv.Quote(text)))
			asAddress := refused(t, Profile{}, Target{Address: text, Port: port}, Forbidden)
			assert.Check(t, is.Contains(asAddress.Summary(), strconv.Quote(text)))
			_, err := os.Stat(home + "/ran")
			assert.DeepEqual(t, os.IsNotExist(err), true)
		}
	}
}

func TestMatchExecRunsOnceForAHost(t *testing.T) {
	home := newHome(t)
	s := startSSHD(t)
	writeConfig(t, `Match exec "echo run >>~/runs"`)
	pool := newPool(t, s.profile())
	for range 3 {
		_, err := pool.Connect(t.Context(), s.target())
		assert.NilError(t, err)
	}
	assert.DeepEqual(t, readFile(t, home+"/runs"), "run\n")
}
