package remote

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"gotest.tools/v3/assert"
)

// Every user of a test server has this password.
const (
	password     = "open sesame"
	passwordHash = "$6$slipway$7F4lbRuB3zXfur0F4/hvz4fw42eL8HAkR/kizB58WSCmPJFpHgJdv7VHtZBPdPVI0iRL2ZYRisGa5DFQpCLVm."
)

// sshd is a real OpenSSH server on loopback. It has its own /etc, /run, /tmp and processes,
// so the machine's users and sudoers play no part. Starting it takes root.
type sshd struct {
	dir      string
	port     int
	key      testKey            // opens every account
	hostKeys map[string]testKey // by kind
}

// startSSHD takes lines of sshd_config, which win over the defaults.
func startSSHD(t *testing.T, config ...string) *sshd {
	t.Helper()
	s := &sshd{dir: t.TempDir(), port: freePort(t), key: newKey(t, "ed25519"), hostKeys: map[string]testKey{}}
	assert.NilError(t, os.Chmod(s.dir, 0o755))
	for _, kind := range []string{"ed25519", "ecdsa", "rsa"} {
		s.hostKeys[kind] = newKey(t, kind)
		writeFile(t, filepath.Join(s.dir, "etc", kind), s.hostKeys[kind].private, 0o600)
		config = append(config, "HostKey /etc/"+kind)
	}
	s.write(t, "etc/host-cert.pub",
		certify(t, hostAuthority(), s.hostKeys["ed25519"], ssh.HostCert, "127.0.0.1", ssh.CertTimeInfinity))
	s.write(t, "etc/sshd_config", strings.Join(append(config, fmt.Sprintf("ListenAddress 127.0.0.1:%d", s.port),
		"AuthorizedKeysFile /etc/authorized_keys", "StrictModes no", "PermitRootLogin yes", "PidFile none",
		"LogLevel VERBOSE", "UsePAM yes", "KbdInteractiveAuthentication no", ""), "\n"))
	s.write(t, "etc/authorized_keys", s.key.public+"\n")
	s.write(t, "etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files\nsudoers: files\n")
	s.write(t, "etc/hosts", "127.0.0.1 localhost\n")
	s.write(t, "etc/group", "root:x:0:\nops:x:1000:\n")
	s.write(t, "etc/shadow", "root:"+passwordHash+":::::::\nops:"+passwordHash+":::::::\n")
	s.write(t, "etc/pam.d/other",
		"auth required pam_unix.so nodelay\naccount required pam_permit.so\nsession required pam_permit.so\n")
	s.write(t, "home/.keep", "")
	s.setShell(t, "/bin/sh")

	log, err := os.Create(filepath.Join(s.dir, "log"))
	assert.NilError(t, err)
	cmd := exec.Command("unshare", "--mount", "--uts", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", `
		echo localhost >/proc/sys/kernel/hostname
		mount -t tmpfs tmpfs /run; mkdir /run/sshd /run/home
		mount --bind home /run/home; mount --bind etc /etc; mount -t tmpfs -o ro tmpfs /tmp
		exec /usr/sbin/sshd -D -e -f /etc/sshd_config`)
	cmd.Dir, cmd.Stderr = s.dir, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	assert.NilError(t, cmd.Start())
	life, exited := context.WithCancel(context.Background())
	go func() { _ = cmd.Wait(); exited() }()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-life.Done()
		_ = log.Close()
		if t.Failed() {
			t.Logf("sshd's log:\n%s", readFile(t, log.Name()))
		}
	})
	for s.logged(t, "Server listening") == 0 {
		if !sleep(life, 5*time.Millisecond) {
			t.Fatal("sshd did not start; these tests need root and openssh-server")
		}
	}
	return s
}

func (s *sshd) write(t *testing.T, path, text string) {
	t.Helper()
	writeFile(t, filepath.Join(s.dir, path), text, 0o644)
}

func (s *sshd) setShell(t *testing.T, shell string) {
	t.Helper()
	s.write(t, "etc/passwd", fmt.Sprintf(
		"root:x:0:0::/run/home:%s\nops:x:1000:1000::/run/home:%[1]s\nsshd:x:100:65534::/run/sshd:/bin/false\n", shell))
}

func (s *sshd) logged(t *testing.T, text string) int {
	t.Helper()
	return strings.Count(readFile(t, filepath.Join(s.dir, "log")), text)
}

// wantLogged waits, as sshd may answer before it logs.
func (s *sshd) wantLogged(t *testing.T, text string, times int) {
	t.Helper()
	eventually(t, "sshd logs "+text, func() bool { return s.logged(t, text) >= times })
	assert.DeepEqual(t, s.logged(t, text), times)
}

func (s *sshd) target() Target { return Target{Address: "127.0.0.1", Port: s.port} }

func (s *sshd) profile() Profile {
	return Profile{Login: Login{User: "root", PrivateKey: s.key.private}, ConnectTimeout: time.Minute}
}

func (s *sshd) knownHostsName() string { return fmt.Sprintf("[127.0.0.1]:%d", s.port) }

func (s *sshd) connect(t *testing.T) *Conn {
	t.Helper()
	return connect(t, s.profile(), s.target())
}

func hostAuthority() ssh.Signer { return seededSigner(1) }

func freePort(t *testing.T) int {
	t.Helper()
	l := listen(t)
	assert.NilError(t, l.Close())
	return portOf(l)
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func portOf(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }

// serve handles each connection to a new port.
func serve(t *testing.T, handle func(net.Conn)) net.Listener {
	t.Helper()
	l := listen(t)
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() { handle(conn); _ = conn.Close() }()
		}
	}()
	return l
}

func newPool(t *testing.T, profile Profile) *Pool {
	pool := NewPool([]Profile{profile})
	t.Cleanup(pool.Close)
	return pool
}

func connect(t *testing.T, profile Profile, target Target) *Conn {
	t.Helper()
	conn, err := newPool(t, profile).Connect(t.Context(), target)
	assert.NilError(t, err)
	return conn
}

func refused(t *testing.T, profile Profile, target Target, kind Failure) *ConnectError {
	t.Helper()
	_, err := newPool(t, profile).Connect(t.Context(), target)
	return failedWith(t, err, kind)
}

func failedWith(t *testing.T, err error, kind Failure) *ConnectError {
	t.Helper()
	failure := as[*ConnectError](t, err)
	if failure.Kind != kind || failure.Next == "" {
		t.Fatalf("got kind %d (%v; next %q), want kind %d and a remedy", failure.Kind, err, failure.Next, kind)
	}
	return failure
}

func run(t *testing.T, conn *Conn, script string) string {
	t.Helper()
	out, err := conn.Run(t.Context(), Command{Script: script})
	assert.NilError(t, err)
	return string(out)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for !holds() {
		if !sleep(ctx, 5*time.Millisecond) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
