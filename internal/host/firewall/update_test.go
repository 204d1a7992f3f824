package firewall

import (
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

type lines = []string

func listOf(serial int64, sources ...string) List {
	list := List{Format: Format, Serial: serial}
	for _, source := range sources {
		list.Sources = append(list.Sources, parseSource(source))
	}
	return list
}

func nodes(sources ...string) Update {
	return Update{Role: host.RoleKubelet, Name: "own", Own: listOf(2, sources...), Complete: true}
}

func members(sources ...string) Update {
	update := nodes(sources...)
	update.Role, update.Own.Ports = host.RoleEtcd, []int{2380}
	return update
}

// bare is a host at 192.0.2.1 with no firewall. No test connects to it.
func bare() Site {
	return Site{
		Spec:     host.NewSpec("h1", host.Entry{"address": "192.0.2.1"}),
		Snapshot: host.Snapshot{Files: map[string]host.ObservedFile{}, Answers: map[string]host.Answer{}},
	}
}

func (s Site) with(path, content string) Site {
	s.Files[path] = host.NewObservedFile(content)
	return s
}

func (s Site) holding(name string, list List) Site {
	return s.with(listPath(host.RoleKubelet, name), list.encode())
}

func (s Site) of(owner, marked string) Site {
	s.Owner = owner
	return s.with(host.RoleKubelet.MarkerPath(), inventory.Marker{ID: marked}.File(host.RoleKubelet).Content)
}

// withUFW has ufw on, with rules such as "allow any any 192.0.2.2 # slipway kubelet". Those with no port are loaded.
func withUFW(rules ...string) Site {
	stored, loaded := "", "-N ufw-user-input\n"
	for _, rule := range rules {
		rule, comment, _ := strings.Cut(rule, " # ")
		w := strings.Fields(rule)
		stored += fmt.Sprintf("### tuple ### %s %s %s 0.0.0.0/0 any %s in", w[0], w[1], w[2], w[3])
		if comment != "" {
			stored += " comment=" + hex.EncodeToString([]byte(comment))
		}
		stored += "\n"
		chain := map[string]string{"allow": "input", "route:allow": "forward"}[w[0]]
		loaded += fmt.Sprintf("-A ufw-user-%s -s %s -j ACCEPT\n", chain, parseSource(w[3]))
	}
	site := bare().with(ufwRulesPath, stored)
	site.Answers["ufw"] = host.Answer{OK: true, Output: loaded}
	return site
}

func ourUFWRules(source string) lines {
	return lines{
		"allow any any " + source + " # slipway kubelet",
		"route:allow any any " + source + " # slipway kubelet",
	}
}

// run runs a script with stand-ins that print the firewalls' commands, and the names of the files that it writes.
func run(t *testing.T, script host.Script) (printed lines) {
	t.Helper()
	const standIns = `exec 3>&1; quietly() { echo "$*"; }; put() { echo "put ${1##*/}"; }; rm() { echo "rm ${2##*/}"; }
ufw() { echo "ufw $*" >&3; return 1; }; offline() { echo "offline $*" >&3; }; rmdir() { :; }
systemctl() { :; } # The kubelet runs.
`
	text := strings.ReplaceAll(string(script), "firewall-offline-cmd", "offline")
	out, err := exec.Command("sh", "-euc", standIns+text).CombinedOutput()
	assert.NilError(t, err, string(out))
	for line := range strings.Lines(string(out)) {
		printed = append(printed, strings.TrimSpace(line))
	}
	return printed
}

type example struct {
	name   string
	update Update
	site   Site
	want   lines
}

func checkRules(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			c, err := e.update.compare(e.site)
			assert.NilError(t, err)
			assert.DeepEqual(t, run(t, c.script), e.want)
		})
	}
}

func TestUFWRules(t *testing.T) {
	add := lines{
		"ufw allow from 192.0.2.2 comment slipway kubelet", "ufw route allow from 192.0.2.2 comment slipway kubelet",
	}
	remove := lines{
		"ufw delete allow from 192.0.2.2 comment slipway kubelet",
		"ufw route delete allow from 192.0.2.2 comment slipway kubelet",
	}
	notLoaded, enabledOnly, unsure := withUFW(ourUFWRules("192.0.2.2")...), withUFW(), nodes()
	notLoaded.Answers["ufw"] = host.Answer{OK: true, Output: "-N ufw-user-input\n"}
	enabledOnly.Answers["ufw"] = host.Answer{OK: true}
	unsure.Complete = false
	checkRules(t, []example{
		{"another node is let in, and the host itself is not", nodes("192.0.2.1", "192.0.2.2"), withUFW(), add},
		{"rules in place", nodes("192.0.2.2"), withUFW(ourUFWRules("192.0.2.2")...), nil},
		{"the operator's same rule is not taken over", nodes("192.0.2.2"), withUFW("allow any any 192.0.2.2"), add[1:]},
		{"the operator's deny is not replaced", nodes("192.0.2.2"), withUFW("deny any any 192.0.2.2"), add[1:]},
		{"one port is not all", nodes("192.0.2.2"), withUFW("allow tcp 22 0.0.0.0/0", "allow udp any 192.0.2.2"), add},
		{
			"a subnet opened by hand serves", nodes("192.0.2.2"),
			withUFW("allow any any 192.0.2.0/24", "route:allow any any 192.0.2.0/24"), nil,
		},
		{
			"a member gets its port, whatever the other role has", members("192.0.2.2"),
			withUFW(ourUFWRules("192.0.2.2")...),
			lines{"ufw allow proto tcp from 192.0.2.2 to any port 2380 comment slipway etcd"},
		},
		{
			"only our own rules go", nodes(),
			withUFW(append(ourUFWRules("192.0.2.2"), "allow any any 192.0.2.3", "allow any any 192.0.2.4 # slipway!",
				"allow tcp 2380 192.0.2.2 # slipway etcd")...), remove,
		},
		{"a rule stays while its list may be lost", unsure, withUFW(ourUFWRules("192.0.2.2")...), nil},
		{
			"and goes once its list drops it", unsure,
			withUFW(ourUFWRules("192.0.2.2")...).holding("own", listOf(1, "192.0.2.2")), remove,
		},
		{
			"stored rules are loaded", nodes("192.0.2.2"), notLoaded,
			lines{"iptables-restore --wait --noflush /etc/ufw/user.rules"},
		},
		{"a ufw that is not loaded is off", nodes("192.0.2.2"), enabledOnly, nil},
	})
}

// withFirewalld has eth0 in the zone public. More holds further lines of both listings, by zone.
func withFirewalld(more map[string]string) Site {
	listing := "drop\n  target: DROP\n" + more["drop"] +
		"\n\ninternal (active)\n  target: default\n" + more["internal"] +
		"\n\npublic (default, active)\n  target: default\n  interfaces: eth0\n  forward-ports: \n" + more["public"] +
		"\n\ntrusted\n  target: ACCEPT\n" + more["trusted"] + "\n\n" + more[policyZone]
	site := bare()
	site.Answers["firewalld"] = host.Answer{OK: true, Output: listing}
	site.Answers["firewalld-permanent"] = host.Answer{OK: true, Output: listing}
	site.Answers["firewalld-host"] = host.Answer{Output: "default-zone public\nhas-policies\naddress 192.0.2.1 eth0\n"}
	return site
}

func (s Site) claiming(zone string, configurations ...bool) Site {
	var claims []string
	for _, permanent := range configurations {
		claims = append(claims, fmt.Sprintf(`{"from": "192.0.2.2/32", "zone": %q, "rich": %t, "permanent": %t,
			"role": "kubelet"}`, zone, zone != trustedZone, permanent))
	}
	return s.with(claimsPath, `{"format": 1, "claims": [`+strings.Join(claims, ",")+"]}")
}

func inBoth(arguments string) lines {
	return lines{"firewall-cmd --permanent " + arguments, "firewall-cmd " + arguments}
}

func TestFirewalldRules(t *testing.T) {
	const accept = `rule family="ipv4" source address="192.0.2.2" accept`
	const port = `rule family="ipv4" source address="192.0.2.2" port port="2380" protocol="tcp" accept`
	claim, unclaim := lines{"put firewalld.json"}, lines{"rm firewalld.json"}
	trust := slices.Concat(claim, inBoth("--zone=trusted --add-source=192.0.2.2"))
	staysIn := func(zone string) lines {
		rule := inBoth("--zone=" + zone + " --add-rich-rule=" + accept)
		return lines{
			claim[0], "firewall-cmd --permanent --new-policy=slipway",
			"firewall-cmd --permanent --policy=slipway --add-ingress-zone=ANY",
			"firewall-cmd --permanent --policy=slipway --add-egress-zone=ANY",
			rule[0], "firewall-cmd --permanent --policy=slipway --add-rich-rule=" + accept, rule[1],
		}
	}
	zone := func(name, line string) Site { return withFirewalld(map[string]string{name: line}) }
	trusted := func() Site { return zone("trusted", "  sources: 192.0.2.2") }
	runtimeOnly, oldVersion := trusted(), zone("internal", "  sources: 192.0.2.2")
	runtimeOnly.Answers["firewalld-permanent"] = withFirewalld(nil).Answers["firewalld"]
	oldVersion.Answers["firewalld-host"] = host.Answer{}
	peer := nodes("192.0.2.2")
	checkRules(t, []example{
		{"a node is claimed first, and then trusted", peer, withFirewalld(nil), trust},
		{"the operator's same source is not claimed", peer, trusted(), nil},
		{"the operator's subnet serves", peer, zone("trusted", "  sources: 192.0.2.0/24"), nil},
		{"a trusted interface serves", peer, zone("public", "  target: ACCEPT"), nil},
		{"what would not last over a reload is added", peer, runtimeOnly, trust[:2]},
		{"a source in another zone stays there", peer, zone("internal", "  sources: 192.0.2.2"), staysIn("internal")},
		{"so does one within a subnet", peer, zone("internal", "  sources: 192.0.0.0/16"), staysIn("internal")},
		{
			"and one that would lose a port",
			peer,
			zone("public", "\tport=80:proto=tcp:toport=81:toaddr="),
			staysIn("public"),
		},
		{"a list of strangers gets no rule", peer, zone("drop", "  sources: ipset:banned"), trust},
		{
			"an old firewalld gets no policy", peer, oldVersion,
			slices.Concat(claim, inBoth("--zone=internal --add-rich-rule="+accept)),
		},
		{
			"a member gets its port in the interface's zone",
			members("192.0.2.2"),
			trusted().claiming("trusted", true, false),
			slices.Concat(claim, inBoth("--zone=public --add-rich-rule="+port)),
		},
		{
			"what we have added goes, and then its claim", nodes(), trusted().claiming("trusted", true, false),
			slices.Concat(inBoth("--zone=trusted --remove-source=192.0.2.2"), unclaim),
		},
		{"what we have not added stays", nodes(), trusted(), nil},
		{
			"so does the operator's permanent entry, once in force",
			nodes(),
			trusted().claiming("trusted", false),
			unclaim,
		},
		{
			"a claim whose entry was never made only goes",
			nodes(),
			withFirewalld(nil).claiming("trusted", true),
			unclaim,
		},
		{
			"the policy goes with its last rule", nodes(),
			zone(policyZone, policyZone+"\n\t"+accept).claiming(policyZone, true, false),
			slices.Concat(inBoth("--policy=slipway --remove-rich-rule="+accept),
				lines{"firewall-cmd --permanent --delete-policy=slipway", "rm slipway.xml.old"}, unclaim),
		},
	})
}

func TestAFirewallThatIsOffLosesOurRulesWhenItsHostLeaves(t *testing.T) {
	site := withUFW(ourUFWRules("192.0.2.2")[0], "allow any any 192.0.2.3").claiming("trusted", true, false)
	delete(site.Answers, "ufw")
	script, err := closeScript(site.Snapshot, host.RoleKubelet)
	assert.NilError(t, err)
	assert.DeepEqual(t, run(t, script), lines{
		"ufw delete allow from 192.0.2.2 comment slipway kubelet", "offline --zone=trusted --remove-source=192.0.2.2",
		"rm slipway.xml.old", "rm firewalld.json",
	})
}

func TestListsFromResourcesThatChangeAtOnceAddUp(t *testing.T) {
	update := nodes("192.0.2.2")
	update.Known = Lists{"other": listOf(5), "third": listOf(9, "192.0.2.4")}
	site := withUFW(ourUFWRules("192.0.2.3")...).
		holding("other", listOf(6, "192.0.2.3")).holding("third", listOf(8)).holding("own", listOf(7))
	c, err := update.compare(site)
	assert.NilError(t, err)
	assert.Equal(t, describe(c.missing)+"; "+describe(c.stale), "192.0.2.2, 192.0.2.4; ")
	assert.DeepEqual(t, run(t, c.writes), lines{"put kubelet-own.json", "put kubelet-third.json"})
}

func TestAListKeepsItsSerialUntilItChanges(t *testing.T) {
	known := Lists{"own": listOf(50, "192.0.2.2")}
	assert.Equal(t, known.Next("own", listOf(0, "192.0.2.2"), 70).Serial, int64(50))
	assert.Equal(t, known.Next("own", listOf(0), 70).Serial, int64(70))
	assert.Equal(t, known.Next("own", listOf(0), 10).Serial, int64(51), "with a clock that is behind")
}

func TestAListsNameCannotLeaveItsFolder(t *testing.T) {
	const name = "pool-../../../etc/x"
	assert.Equal(t, filepath.Dir(listPath(host.RoleKubelet, name)), Dir)
	assert.Equal(t, Newest(host.RoleKubelet, bare().holding(name, listOf(3)).Snapshot)[name].Serial, int64(3))
}

func TestAnotherResourcesHostIsChangedOnlyForOurList(t *testing.T) {
	update := nodes("192.0.2.2")
	for name, c := range map[string]struct {
		site    Site
		changes bool
	}{
		"it lacks the list":             {withUFW().of("b", "b"), true},
		"it has the list, and no rules": {withUFW().of("b", "b").holding("own", update.Own), false},
		"it has passed to another":      {withUFW().of("b", "c"), false},
		"its firewall is off":           {bare().of("b", "b"), false},
	} {
		plan := update.Plan([]Site{c.site})
		assert.Check(t, plan.Idle() != c.changes, name)
		assert.Check(t, len(plan.Findings) > 0 == c.changes, name)
	}
}

func TestWhatCannotBeReadIsReportedAndLeftAlone(t *testing.T) {
	failing := func(site Site, answer string) Site {
		site.Answers[answer] = host.Answer{Output: "no answer\n"}
		return site
	}
	list := listPath(host.RoleKubelet, "other")
	everyone := List{Sources: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}}
	badRoute := List{Firewalled: map[string]host.Entry{"h2": {"address": "-oProxyCommand=x"}}}
	for want, site := range map[string]Site{
		"ufw cannot be read: no answer":       failing(withUFW(), "ufw"),
		"firewalld cannot be read: no answer": failing(withFirewalld(nil), "firewalld-permanent"),
		"firewalld.json is damaged":           withFirewalld(nil).with(claimsPath, "{"),
		"has format 2":                        withUFW().with(list, `{"format": 2}`),
		"is not an address or a range":        withUFW().holding("other", everyone),
		"is not an IP address or a host name": withUFW().holding("other", badRoute),
	} {
		plan := nodes("192.0.2.2").Plan([]Site{site})
		found := plan.WithSeverity(converge.Unrepairable)
		assert.Check(t, plan.Idle() && len(found) == 1 && strings.Contains(found[0].Text, want), "%s: %v", want, found)
	}
	_, err := closeScript(failing(withFirewalld(nil).claiming("trusted", true), "firewalld").Snapshot, host.RoleKubelet)
	assert.ErrorContains(t, err, "firewalld cannot be read")
}

func TestAStepFailsOnlyForTheResourcesOwnHostThatIsGone(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.NilError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	pool := remote.NewPool([]remote.Profile{{
		Login: remote.Login{User: "ops", Password: "unused"}, KnownHostsPath: filepath.Join(t.TempDir(), "known_hosts"),
		ConnectTimeout: time.Second,
	}})
	defer pool.Close()
	update := nodes("192.0.2.2")
	update.Connector = host.NewConnector(pool, nil)
	do := func(site Site) error {
		site.Address, site.Port = "127.0.0.1", listener.Addr().(*net.TCPAddr).Port
		return update.Plan([]Site{site}).Stages[0][0].Do(t.Context())
	}
	assert.ErrorContains(t, do(withUFW()), "unreachable")
	assert.NilError(t, do(withUFW().of("b", "b")))
}

func TestAHostWithNoFirewallStartsNoProgramForIt(t *testing.T) {
	// With no PATH, any program would be an error.
	library := strings.NewReplacer("/etc/ufw", t.TempDir(), "/run/firewalld", filepath.Join(t.TempDir(), "none"))
	script := "PATH=/none\n" + library.Replace(string(readLibrary)) + "read_firewalls"
	out, err := exec.Command("sh", "-euc", script).CombinedOutput()
	assert.NilError(t, err)
	assert.Equal(t, string(out), "")
}

func TestAPolicyThatIsNotLoadedIsLastingDrift(t *testing.T) {
	const accept = "\n\t" + `rule family="ipv4" source address="192.0.2.2" accept`
	zones := map[string]string{"internal": "  sources: 192.0.2.2" + accept}
	site := withFirewalld(zones).holding("own", nodes("192.0.2.2").Own)
	zones[policyZone] = policyZone + accept
	site.Answers["firewalld-permanent"] = withFirewalld(zones).Answers["firewalld"]
	plan := nodes("192.0.2.2").Plan([]Site{site})
	assert.Check(t, plan.Idle() && len(plan.WithSeverity(converge.Unrepairable)) == 1)
	assert.DeepEqual(
		t,
		plan.Lines(),
		lines{"h1: firewalld has not loaded the policy slipway, which lets 192.0.2.2 reach pods"},
	)
}

func TestAReloadMustLoseNothing(t *testing.T) {
	// The stand-in lists the variable that its options name.
	const standIns = `systemctl() { [ -n "$kubelet" ]; }; grep() { return 1; }; save() { echo "$rules"; }
firewall() {
	case $* in
	--get-ipsets) echo "$ipsets" ;;
	--get-default-zone) echo public ;;
	--list-all-zones)
		printf 'internal\n  interfaces: %s\n\n' "$internal"
		printf 'public (default, active)\n  interfaces: eth0\n  ports: %s\n' "$ports" ;;
	*--list-all-zones) printf 'internal\n  interfaces: \n\npublic (default)\n  interfaces: \n  ports: \n' ;;
	--list-all-policies) printf 'a (active)\n  target: %s\n' "$target"; [ -z "$fails" ] ;;
	*) printf 'a\n  target: \n\nslipway\n  target: CONTINUE\n' ;;
	esac
}
kubelet= rules= ipsets= internal= ports= target= fails=
`
	library := strings.NewReplacer("firewall-cmd", "firewall", "iptables-save", "save").Replace(string(reloadLibrary))
	for given, harmless := range map[string]bool{
		":": true, "kubelet=runs": false, "rules='-A INPUT -j DROP'": false, "ipsets=banned": false,
		"internal=eth1": false, "ports=22/tcp": false, "target=ACCEPT": false, "fails=yes": false,
	} {
		script := standIns + library + given + "\nif reload_loses_nothing; then printf true; else printf false; fi"
		out, err := exec.Command("sh", "-euc", script).CombinedOutput()
		assert.NilError(t, err, string(out))
		assert.Check(t, string(out) == fmt.Sprint(harmless), "%s: %s", given, out)
	}
}
