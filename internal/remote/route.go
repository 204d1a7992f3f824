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

// hop is one SSH server, with everything that the profile and ~/.ssh/config say about getting in.
type hop struct {
	address        string // host:port
	login          Login  // with User filled in
	want           expectation
	identityFiles  []string
	identitiesOnly bool
	bastion        bool
	proxyJump      bool // named by ~/.ssh/config, so the profile's key may not be the right one
	proxyCommand   bool // ssh would run a ProxyCommand, which Slipway does not
}

// route lists the hops to t, which is the last of them.
func (p Profile) route(t Target) ([]hop, error) {
	want, err := expect(t.HostKey, t.KnownKey)
	if err != nil {
		return nil, err
	}
	login := p.Login
	login.Port = cmp.Or(t.Port, login.Port)
	config := readHostConfig(strings.Trim(t.Address, "[]"))
	host := config.hop(login)
	host.want = want
	if len(p.Bastions) == 0 {
		return append(p.proxyJumps(config, nil), host), nil
	}

	var hops []hop
	for _, b := range p.Bastions {
		alias, port := splitPort(b.Address)
		login := b.following(p.Login)
		login.Port = cmp.Or(login.Port, port)
		bastion := readHostConfig(alias).hop(login)
		bastion.bastion = true
		if bastion.want, err = expect(b.HostKey, ""); err != nil {
			return nil, err
		}
		hops = append(hops, bastion)
	}
	return append(hops, host), nil
}

// proxyJumps follows ProxyJump. As with ssh, only the first jump's own ProxyJump counts.
// "Host *" makes a jump host its own jump host; seen ends that.
func (p Profile) proxyJumps(of *hostConfig, seen []string) []hop {
	list := of.values["proxyjump"]
	if list == "" || strings.EqualFold(list, "none") {
		return nil
	}
	seen = append(seen, of.alias)
	var hops []hop
	for i, jump := range strings.Split(list, ",") {
		jump = strings.TrimPrefix(jump, "ssh://")
		at := strings.LastIndex(jump, "@")
		alias, port := splitPort(jump[at+1:])
		if slices.Contains(seen, alias) {
			break
		}
		config := readHostConfig(alias)
		if i == 0 {
			hops = p.proxyJumps(config, seen)
		}
		login := Login{User: cmp.Or(jump[:max(at, 0)], config.values["user"]), Port: port}
		h := config.hop(login.following(p.Login))
		h.bastion, h.proxyJump = true, true
		hops = append(hops, h)
	}
	return hops
}

func (c *hostConfig) hop(login Login) hop {
	configPort, _ := strconv.Atoi(c.values["port"])
	port := strconv.Itoa(cmp.Or(login.Port, configPort, 22))
	login.User = cmp.Or(login.User, c.values["user"], localUser())
	h := hop{
		address:        net.JoinHostPort(strings.ToLower(c.hostName()), port),
		login:          login,
		identitiesOnly: strings.EqualFold(c.values["identitiesonly"], "yes"),
		proxyCommand:   cmp.Or(c.values["proxycommand"], "none") != "none",
	}
	tokens := strings.NewReplacer("%%", "%", "%d", expandHome("~"), "%h", c.hostName(),
		"%n", c.alias, "%p", port, "%r", login.User, "%u", localUser())
	for _, path := range c.identityFiles {
		h.identityFiles = append(h.identityFiles, tokens.Replace(path))
	}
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
