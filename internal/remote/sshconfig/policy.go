package sshconfig

import (
	"cmp"
	"crypto/rsa"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/terraform-provider-slipway/internal/remote/sshkey"
)

// followedKeywords are those of ssh_config that decide where a connection goes, whom it trusts and what it sends.
// Each is honoured, or else refused. The others concern terminals, forwarding and the like, which Slipway does not use.
var followedKeywords = []string{
	// Where it goes.
	"hostname", "user", "port", "proxyjump", "proxycommand", "proxyusefdpass", "addressfamily", "bindaddress",
	"bindinterface", "canonicalizehostname", "refuseconnection",
	// Whom it trusts.
	"stricthostkeychecking", "userknownhostsfile", "globalknownhostsfile", "hostkeyalias", "hashknownhosts",
	"knownhostscommand", "revokedhostkeys", "requiredrsasize", "casignaturealgorithms", "hostkeyalgorithms",
	// What it sends.
	"ciphers", "macs", "kexalgorithms", "identityfile", "certificatefile", "identitiesonly", "identityagent",
	"pubkeyacceptedalgorithms", "preferredauthentications", "pubkeyauthentication", "passwordauthentication",
	"kbdinteractiveauthentication", "numberofpasswordprompts",
}

// Policy is what the SSH configuration allows on the connection to one host.
type Policy struct {
	Network     string
	BindAddress net.Addr
	Transport   ssh.Config
	// These hold signature algorithms: of host keys, of their certificates' authorities, and of our own keys.
	HostKeyAlgorithms, CAAlgorithms, userKeyAlgorithms []string
	smallestRSAKey                                     int
	// Forbidden holds, by method of logging in, the line that rules it out.
	Forbidden map[string]fmt.Stringer
	// Agent is ssh-agent's socket. It is "" for the default, and NoAgent for none.
	Agent string
}

// LoginMethods are those that Slipway supports.
var LoginMethods = []string{"publickey", "password", "keyboard-interactive"}

// NoAgent is the Agent of a host for which none may be used.
const NoAgent = "none"

// AES-GCM comes first: it runs in hardware at both ends, which tells on binaries of 100 MB.
var ciphers = []string{
	ssh.CipherAES128GCM, ssh.CipherAES256GCM, ssh.CipherChaCha20Poly1305,
	ssh.CipherAES128CTR, ssh.CipherAES192CTR, ssh.CipherAES256CTR,
}

func (c *hostConfig) policy() Policy {
	c.refuseUnsupported()
	var defaults ssh.Config
	defaults.SetDefaults()
	hostKeys := slices.Concat(sshkey.HostAlgorithms, sshkey.CertificateAlgorithms)
	signatures := slices.Concat(hostKeys, []string{ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256})
	p := Policy{
		Network: "tcp" + ipVersions[strings.ToLower(c.first["addressfamily"].value())],
		Transport: ssh.Config{
			Ciphers:      c.allowed("ciphers", ciphers),
			MACs:         c.allowed("macs", defaults.MACs),
			KeyExchanges: c.allowed("kexalgorithms", defaults.KeyExchanges),
		},
		HostKeyAlgorithms: c.allowed("hostkeyalgorithms", hostKeys),
		CAAlgorithms:      c.allowed("casignaturealgorithms", signatures),
		userKeyAlgorithms: c.allowed("pubkeyacceptedalgorithms", signatures),
		Forbidden:         c.forbiddenMethods(),
	}
	p.smallestRSAKey, _ = strconv.Atoi(c.first["requiredrsasize"].value()) // Unset leaves 0.
	if d := c.first["bindaddress"]; d.isSet() {
		address, err := netip.ParseAddr(d.value())
		if err != nil {
			c.refuse(d, "must be an IP address")
		}
		p.BindAddress = net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, 0))
	}
	switch d := c.first["identityagent"]; {
	case d.is("", "ssh_auth_sock"):
	case d.is(NoAgent):
		p.Agent = NoAgent
	case strings.HasPrefix(d.value(), "$") && !strings.HasPrefix(d.value(), "${"):
		p.Agent = cmp.Or(os.Getenv(d.value()[1:]), NoAgent)
	default:
		p.Agent = c.expandPath(d, d.value())
	}
	return p
}

func (c *hostConfig) refuseUnsupported() {
	if d := c.first["refuseconnection"]; d.isSet() {
		c.refuse(d, "says: %s", strings.Join(d.args, " "))
	}
	for _, keyword := range []string{"bindinterface", "knownhostscommand"} {
		if d := c.first[keyword]; d.isSet() {
			c.refuse(d, "is not supported")
		}
	}
	if d := c.first["proxyusefdpass"]; d.is("yes", "true") && c.first["proxycommand"].isSet() {
		c.refuse(d, "is not supported")
	}
	// A longer name could match other Host lines, with settings of their own.
	d := c.first["canonicalizehostname"]
	if d.is("yes", "true", "always") && c.first["canonicaldomains"].isSet() &&
		!strings.ContainsAny(c.hostName(), ".:") {
		c.refuse(d, "is not supported: give the host's full name")
	}
}

// allowed narrows Slipway's algorithms by one of ssh's lists. A list that starts with + or ^ forbids nothing.
func (c *hostConfig) allowed(keyword string, supported []string) []string {
	d := c.first[keyword]
	list := d.value()
	if list == "" || list[0] == '+' || list[0] == '^' {
		return supported
	}
	patterns, removes := strings.CutPrefix(list, "-")
	left := slices.DeleteFunc(slices.Clone(supported), func(name string) bool {
		return matchesPatterns(name, strings.Split(patterns, ",")) == removes
	})
	if len(left) == 0 {
		c.refuse(d, "allows nothing that Slipway supports")
	}
	return left
}

func (c *hostConfig) forbiddenMethods() map[string]fmt.Stringer {
	forbidden := map[string]fmt.Stringer{}
	forbid := func(method string, d directive, when bool) {
		if when {
			forbidden[method] = d
		}
	}
	key, password := c.first["pubkeyauthentication"], c.first["passwordauthentication"]
	interactive, prompts := c.first["kbdinteractiveauthentication"], c.first["numberofpasswordprompts"]
	forbid("publickey", key, key.isOff())
	forbid("password", password, password.isOff())
	// Slipway answers these prompts with the password, which must not get out that way unless the method is named.
	forbid("keyboard-interactive", password, password.isOff() && !interactive.isSet())
	forbid("keyboard-interactive", interactive, interactive.isOff())
	preferred := c.first["preferredauthentications"]
	for _, method := range LoginMethods {
		forbid(method, prompts, prompts.is("0") && method != "publickey")
		forbid(method, preferred, preferred.isSet() && !slices.Contains(strings.Split(preferred.value(), ","), method))
	}
	if len(forbidden) == len(LoginMethods) {
		c.refuse(forbidden["publickey"], "leaves no method of logging in that Slipway supports")
	}
	return forbidden
}

// IsTooSmall reports whether an RSA key is below RequiredRSASize.
func (p Policy) IsTooSmall(key ssh.PublicKey) bool {
	if wrapped, ok := sshkey.Plain(key).(ssh.CryptoPublicKey); ok {
		if public, isRSA := wrapped.CryptoPublicKey().(*rsa.PublicKey); isRSA {
			return public.N.BitLen() < p.smallestRSAKey
		}
	}
	return false
}

// Restrict returns the key with only the signature algorithms that are allowed, or nil if none is.
func (p Policy) Restrict(key ssh.Signer) ssh.Signer {
	public, err := ssh.ParsePublicKey(key.PublicKey().Marshal()) // An agent's key is only bytes until then.
	if err != nil {
		return nil
	}
	supported := sshkey.AlgorithmsFor(sshkey.Plain(public).Type())
	allowed := slices.DeleteFunc(slices.Clone(supported),
		func(name string) bool { return !slices.Contains(p.userKeyAlgorithms, name) })
	signer, choosesAlgorithm := key.(ssh.AlgorithmSigner)
	switch {
	case len(allowed) == 0 || p.IsTooSmall(public):
		return nil
	case len(allowed) == len(supported) || !choosesAlgorithm:
		return key
	}
	restricted, err := ssh.NewSignerWithAlgorithms(signer, allowed)
	if err != nil {
		return nil
	}
	return restricted
}

// ipVersions gives the suffix of Go's network name for each value of AddressFamily.
var ipVersions = map[string]string{"inet": "4", "inet6": "6"}
