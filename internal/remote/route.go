package remote

import (
	"cmp"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
)

// hop is one SSH server, with everything that the profile and the SSH configuration say about getting in.
type hop struct {
	address string // host:port
	login   Login  // with User filled in
	want    expectation
	known   knownHosts
	policy  policy

	identityFiles, certificateFiles []string
	identitiesOnly                  bool

	bastion   bool
	proxyJump bool // named by ~/.ssh/config, so the profile's key may not be the right one
	// proxyCommand carries the connection, if this is the first hop. proxyOrigin is where it is set.
	proxyCommand, proxyOrigin string
	// refusal is a setting that cannot be honoured.
	refusal error
}

// route lists the hops to t, which is the last of them. It refuses a route on which any setting cannot be honoured.
func (p Profile) route(t Target, parsed *parsed) ([]hop, error) {
	login := p.Login
	login.Port = cmp.Or(t.Port, login.Port)
	config := readHostConfig(strings.Trim(t.Address, "[]"), login, parsed)
	host := p.hop(config)
	var err error
	host.want, err = expect(t.HostKey, t.KnownKey)
	if err != nil {
		return nil, err
	}
	hops := p.proxyJumps(config, nil)
	if len(p.Bastions) > 0 {
		hops, err = p.bastions(parsed)
		if err != nil {
			return nil, err
		}
	}
	for i := range hops {
		if t.BastionKey != nil {
			hops[i].known.stored = t.BastionKey(hops[i].address)
		}
	}
	hops = append(hops, host)
	for _, h := range hops {
		if h.refusal != nil {
			return nil, h.failure(Forbidden, h.refusal,
				"Change that line, or put it under a Host that leaves this host out.")
		}
	}
	return hops, nil
}

// bastions lists the profile's own, after any jump hosts that the SSH configuration has for the first of them.
func (p Profile) bastions(parsed *parsed) ([]hop, error) {
	var hops []hop
	for i, b := range p.Bastions {
		alias, port := splitPort(b.Address)
		login := b.following(p.Login)
		login.Port = cmp.Or(login.Port, port)
		config := readHostConfig(alias, login, parsed)
		if i == 0 {
			hops = p.proxyJumps(config, nil)
		}
		bastion := p.hop(config)
		bastion.bastion = true
		var err error
		bastion.want, err = expect(b.HostKey, "")
		if err != nil {
			return nil, err
		}
		hops = append(hops, bastion)
	}
	return hops, nil
}

// proxyJumps follows ProxyJump. As with ssh, only the first jump's own ProxyJump counts.
// "Host *" makes a jump host its own jump host; seen ends that.
func (p Profile) proxyJumps(of *hostConfig, seen []string) []hop {
	list := of.first["proxyjump"]
	if !list.isSet() {
		return nil
	}
	seen = append(seen, of.alias)
	var hops []hop
	for i, jump := range strings.Split(list.value(), ",") {
		jump = strings.TrimPrefix(jump, "ssh://")
		at := strings.LastIndex(jump, "@")
		alias, port := splitPort(jump[at+1:])
		if slices.Contains(seen, alias) {
			break
		}
		config := readHostConfig(alias, Login{User: jump[:max(at, 0)], Port: port}, of.parsed)
		if i == 0 {
			hops = p.proxyJumps(config, seen)
		}
		config.login.User = cmp.Or(config.login.User, config.first["user"].value())
		config.login = config.login.following(p.Login)
		h := p.hop(config)
		h.bastion, h.proxyJump = true, true
		hops = append(hops, h)
	}
	return hops
}

func (p Profile) hop(c *hostConfig) hop {
	h := hop{
		address:          net.JoinHostPort(strings.ToLower(c.hostName()), c.port()),
		login:            c.login,
		policy:           c.policy(),
		identityFiles:    c.expandPaths(c.first["identityfile"], c.all["identityfile"]),
		certificateFiles: c.expandPaths(c.first["certificatefile"], c.all["certificatefile"]),
		identitiesOnly:   c.first["identitiesonly"].is("yes", "true"),
	}
	h.login.User = c.user()
	h.known = p.knownHosts(c, h.address)
	if d := c.first["proxycommand"]; d.isSet() {
		h.proxyCommand, h.proxyOrigin = c.expandCommand(d, d.text), d.origin
	}
	h.refusal = c.refusal
	return h
}

// splitPort takes the port off an address. It is 0 if there is none.
func splitPort(address string) (string, int) {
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
