// Package sshconfig reads what OpenSSH's configuration files say about a host.
// A setting that decides where a connection goes, whom it trusts or what it sends is either honoured or refused.
package sshconfig

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/terraform-provider-slipway/internal/remote/sshkey"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

// SystemDir holds the machine's ssh_config and ssh_known_hosts.
var SystemDir = systemDir()

// Query names a host, with the provider's own settings for it. Those that are set win over the files.
type Query struct {
	Alias, User    string
	Port           int
	KnownHostsPath string
	StrictHostKeys bool
	// FallbackUser counts only if the files name no user either. A Match line does not see it.
	FallbackUser string
}

// Host is how to connect to one SSH server.
type Host struct {
	Address    string // host:port
	User       string
	Policy     Policy
	KnownHosts sshkey.KnownHosts

	IdentityFiles, CertificateFiles []string
	IdentitiesOnly                  bool
	// ProxyJumps are the jump hosts, each as [ssh://][USER@]HOST[:PORT].
	ProxyJumps []string
	// ProxyCommand carries the connection, if this is the first hop. ProxyOrigin is the line that sets it.
	ProxyCommand, ProxyOrigin string
	// Refusal is the first setting that cannot be honoured. With one, nothing may be sent to the host.
	Refusal error
}

// Reader reads the files once for each query. It is safe for concurrent use.
type Reader struct {
	// hosts holds a func() Host for each Query. Every command and tunnel asks for its host.
	hosts sync.Map
	// commands holds a func() bool for each command of a "Match exec".
	commands   sync.Map
	knownHosts *sshkey.Cache
}

// NewReader reads nothing yet.
func NewReader() *Reader { return &Reader{knownHosts: sshkey.NewCache()} }

// Host applies ~/.ssh/config and the machine's ssh_config to the query.
func (r *Reader) Host(query Query) Host {
	read, _ := r.hosts.LoadOrStore(query, sync.OnceValue(func() Host { return r.readHost(query) }))
	return read.(func() Host)()
}

func (r *Reader) readHost(query Query) Host {
	c := &hostConfig{Query: query, reader: r, first: map[string]directive{}, all: map[string][]string{}}
	c.readAll()
	if c.wantsFinal {
		c.final = true
		c.readAll()
	}
	c.User = cmp.Or(c.User, c.first["user"].value(), c.FallbackUser)
	h := Host{
		Address:          net.JoinHostPort(strings.ToLower(c.hostName()), c.port()),
		User:             c.user(),
		Policy:           c.policy(),
		IdentityFiles:    c.expandPaths(c.first["identityfile"], c.all["identityfile"]),
		CertificateFiles: c.expandPaths(c.first["certificatefile"], c.all["certificatefile"]),
		IdentitiesOnly:   c.first["identitiesonly"].is("yes", "true"),
	}
	h.KnownHosts = c.knownHosts(h.Address)
	if d := c.first["proxyjump"]; d.isSet() {
		h.ProxyJumps = strings.Split(d.value(), ",")
	}
	if d := c.first["proxycommand"]; d.isSet() {
		h.ProxyCommand, h.ProxyOrigin = c.expandCommand(d, d.text), d.origin
	}
	h.Refusal = c.refusal
	return h
}

// succeeds runs the command of a "Match exec" once, however many scripts are run on the host.
func (r *Reader) succeeds(command string) bool {
	run, _ := r.commands.LoadOrStore(command, sync.OnceValue(func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		return LocalCommand(ctx, command).Run() == nil
	}))
	return run.(func() bool)()
}

func (c *hostConfig) knownHosts(address string) sshkey.KnownHosts {
	k := sshkey.KnownHosts{Name: address, Cache: c.reader.knownHosts, Revoked: c.revokedKeys()}
	if d := c.first["hostkeyalias"]; d.isSet() {
		if strings.ContainsAny(d.value(), "*?!,| ") {
			c.refuse(d, "must be one plain name")
		}
		name, port := SplitPort(strings.ToLower(d.value()))
		k.Name = net.JoinHostPort(name, fmt.Sprint(cmp.Or(port, 22)))
	}
	switch d := c.first["userknownhostsfile"]; {
	case c.KnownHostsPath != "":
		k.FirstUseFile = textfile.Path(c.KnownHostsPath)
		k.UserFiles = []string{k.FirstUseFile}
	case d.args != nil:
		k.UserFiles = slices.DeleteFunc(c.expandPaths(d, d.args), func(path string) bool { return path == "/dev/null" })
		k.FirstUseFile = append(k.UserFiles, os.DevNull)[0]
		k.HashNames = c.first["hashknownhosts"].is("yes", "true")
	default:
		k.UserFiles = []string{textfile.Path("~/.ssh/known_hosts"), textfile.Path("~/.ssh/known_hosts2")}
		if dir, err := os.UserConfigDir(); err == nil {
			k.FirstUseFile = filepath.Join(dir, "slipway", "known_hosts")
		}
	}
	if d := c.first["globalknownhostsfile"]; d.args != nil {
		k.UserFiles = append(k.UserFiles, c.expandPaths(d, d.args)...)
	} else {
		k.UserFiles = append(k.UserFiles, filepath.Join(SystemDir, "ssh_known_hosts"))
	}
	// With "ask" the user wants to see a new key first, and Slipway has no way to ask.
	switch d := c.first["stricthostkeychecking"]; {
	case d.is("yes", "true", "ask"):
		k.StrictSetting = d.String()
		if !slices.Contains(k.UserFiles, k.FirstUseFile) {
			k.FirstUseFile = os.DevNull // Nobody has checked the keys in it.
		}
	case !d.is("", "no", "false", "off", "accept-new"):
		c.refuse(d, "must be yes, ask, accept-new or no")
	case c.StrictHostKeys:
		k.StrictSetting = "strict_host_keys"
	}
	return k
}

func (c *hostConfig) revokedKeys() []ssh.PublicKey {
	d := c.first["revokedhostkeys"]
	if !d.isSet() {
		return nil
	}
	text, err := textfile.Read(c.expandPath(d, d.value()))
	if err != nil {
		c.refuse(d, "must be a text file of public keys: %v", err)
	}
	var keys []ssh.PublicKey
	for line := range strings.Lines(string(text)) {
		if key, err := sshkey.Parse([]byte(line)); err == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// SplitPort takes the port off an address. It is 0 if there is none.
func SplitPort(address string) (string, int) {
	if host, text, err := net.SplitHostPort(address); err == nil {
		if port, err := strconv.Atoi(text); err == nil {
			return host, port
		}
	}
	return strings.Trim(address, "[]"), 0
}

func localUser() string {
	u, err := user.Current()
	if err != nil {
		return os.Getenv("USER")
	}
	return u.Username[strings.LastIndex(u.Username, `\`)+1:] // Windows gives DOMAIN\name
}
