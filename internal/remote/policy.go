package remote

import (
	"cmp"
	"crypto/rsa"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
)

// followedKeywords are those of ssh_config that decide where a connection goes, whom it trusts and what it sends.
// Each is honoured, or else refused. The others concern terminals, forwarding and the like, which Slipway does not use.
var followedKeywords = []string{
	"hostname",
	"user",
	"port",
	"proxyjump",
	"proxycommand",
	"proxyusefdpass",
	"addressfamily",
	"bindaddress",
	"bindinterface",
	"canonicalizehostname",
	"refuseconnection",
	"stricthostkeychecking",
	"userknownhostsfile",
	"globalknownhostsfile",
	"hostkeyalias",
	"hashknownhosts",
	"knownhostscommand",
	"revokedhostkeys",
	"requiredrsasize",
	"casignaturealgorithms",
	"hostkeyalgorithms",
	"ciphers",
	"macs",
	"kexalgorithms",
	"identityfile",
	"certificatefile",
	"identitiesonly",
	"identityagent",
	"pubkeyacceptedalgorithms",
	"preferredauthentications",
	"pubkeyauthentication",
	"passwordauthentication",
	"kbdinteractiveauthentication",
	"numberofpasswordprompts",
}

// policy is what the SSH configuration allows on the connection to one hop.
type policy struct {
	network     string
	bindAddress net.Addr
	transport   ssh.Config
	// These hold signature algorithms: of host keys, of their certificates' authorities, and of our own keys.
	hostKeys, authorities, userKeys []string
	smallestRSAKey                  int
	// forbidden holds, by method of logging in, the line that rules it out.
	forbidden map[string]directive
	// agent is ssh-agent's socket. It is "" for the default, and noAgent for none.
	agent string
}

const noAgent = "none"

// AES-GCM comes first: it runs in hardware at both ends, which tells on binaries of 100 MB.
var ciphers = []string{
	ssh.CipherAES128GCM, ssh.CipherAES256GCM, ssh.CipherChaCha20Poly1305,
	ssh.CipherAES128CTR, ssh.CipherAES192CTR, ssh.CipherAES256CTR,
}

func (c *hostConfig) policy() policy {
	c.refuseUnsupported()
	var defaults ssh.Config
	defaults.SetDefaults()
	signatures := slices.Concat(hostKeyAlgorithms, certificateAlgorithms(),
		[]string{ssh.KeyAlgoSKED25519, ssh.KeyAlgoSKECDSA256})
	p := policy{
		network: "tcp" + ipVersions[strings.ToLower(c.first["addressfamily"].value())],
		transport: ssh.Config{
			Ciphers:      c.allowed("ciphers", ciphers),
			MACs:         c.allowed("macs", defaults.MACs),
			KeyExchanges: c.allowed("kexalgorithms", defaults.KeyExchanges),
		},
		hostKeys:    c.allowed("hostkeyalgorithms", slices.Concat(hostKeyAlgorithms, certificateAlgorithms())),
		authorities: c.allowed("casignaturealgorithms", signatures),
		userKeys:    c.allowed("pubkeyacceptedalgorithms", signatures),
		forbidden:   c.forbiddenMethods(),
	}
	p.smallestRSAKey, _ = strconv.Atoi(c.first["requiredrsasize"].value()) // Unset leaves 0.
	if d := c.first["bindaddress"]; d.isSet() {
		address, err := netip.ParseAddr(d.value())
		if err != nil {
			c.refuse(d, "must be an IP address")
		}
		p.bindAddress = net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, 0))
	}
	switch d := c.first["identityagent"]; {
	case d.is("", "ssh_auth_sock"):
	case d.is(noAgent):
		p.agent = noAgent
	case strings.HasPrefix(d.value(), "$") && !strings.HasPrefix(d.value(), "${"):
		p.agent = cmp.Or(os.Getenv(d.value()[1:]), noAgent)
	default:
		p.agent = c.expandPath(d, d.value())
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

func (c *hostConfig) forbiddenMethods() map[string]directive {
	forbidden := map[string]directive{}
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
	for _, method := range loginMethods {
		forbid(method, prompts, prompts.is("0") && method != "publickey")
		forbid(method, preferred, preferred.isSet() && !slices.Contains(strings.Split(preferred.value(), ","), method))
	}
	if len(forbidden) == len(loginMethods) {
		c.refuse(forbidden["publickey"], "leaves no method of logging in that Slipway supports")
	}
	return forbidden
}

func (p policy) isTooSmall(key ssh.PublicKey) bool {
	if wrapped, ok := plainKey(key).(ssh.CryptoPublicKey); ok {
		if public, isRSA := wrapped.CryptoPublicKey().(*rsa.PublicKey); isRSA {
			return public.N.BitLen() < p.smallestRSAKey
		}
	}
	return false
}

// restrict returns the key with only the signature algorithms that are allowed, or nil if none is.
func (p policy) restrict(key ssh.Signer) ssh.Signer {
	public, err := ssh.ParsePublicKey(key.PublicKey().Marshal()) // An agent's key is only bytes until then.
	if err != nil {
		return nil
	}
	supported := algorithmsFor(plainKey(public).Type())
	allowed := without(supported, without(supported, p.userKeys))
	signer, choosesAlgorithm := key.(ssh.AlgorithmSigner)
	switch {
	case len(allowed) == 0 || p.isTooSmall(public):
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
