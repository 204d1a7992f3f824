package firewall

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	// Dir holds a host's lists, and what Slipway has added to firewalld.
	Dir = "/var/lib/slipway/firewall"
	// Format is the newest format of the files in Dir that this version reads, and the one that it writes.
	Format = 1
)

// List is what one resource asks the cluster's hosts to let in. Only that resource changes it.
// A destroyed resource leaves an empty list, so that an old copy cannot bring its hosts back.
type List struct {
	Format int `json:"format"`
	// Serial grows with each change. Of two copies, the one with the higher serial counts.
	Serial int64 `json:"serial"`
	// ID is that in the markers of the Firewalled hosts.
	ID      string         `json:"id,omitempty"`
	Sources []netip.Prefix `json:"sources,omitempty"`
	// Ports are the TCP ports that the sources need. With none they need all traffic, also forwarded.
	Ports []int `json:"ports,omitempty"`
	// Firewalled holds, by name, the resource's hosts whose firewall is on. Other resources log in only to these.
	Firewalled map[string]host.Entry `json:"firewalled,omitempty"`
}

// SourcesOf returns the hosts' internal addresses, sorted.
func SourcesOf(specs []host.Spec) []netip.Prefix {
	return sourcesOf(specs, func(spec host.Spec) string { return spec.InternalAddress })
}

// IPv6SourcesOf is SourcesOf for their IPv6 addresses.
func IPv6SourcesOf(specs []host.Spec) []netip.Prefix {
	return sourcesOf(specs, func(spec host.Spec) string { return spec.InternalAddressV6 })
}

func sourcesOf(specs []host.Spec, addressOf func(host.Spec) string) (sources []netip.Prefix) {
	for _, spec := range specs {
		if source := parseSource(addressOf(spec)); source.IsValid() {
			sources = append(sources, source)
		}
	}
	slices.SortFunc(sources, netip.Prefix.Compare)
	return slices.Compact(sources)
}

func (l List) encode() string {
	l.Format = Format
	content, _ := json.Marshal(l) // Addresses, numbers and strings always encode.
	return string(content) + "\n"
}

func (l List) equal(other List) bool { return l.encode() == other.encode() }

// check refuses what would not be safe in a rule, or as the way to a host.
func (l List) check() error {
	for _, source := range l.Sources {
		if source.Bits() < 1 || source.Addr().Is4In6() {
			return fmt.Errorf("%q is not an address or a range", source)
		}
	}
	for _, port := range l.Ports {
		if port < 1 || port > 65535 {
			return fmt.Errorf("%d is not a port", port)
		}
	}
	for _, entry := range l.Firewalled {
		for key, value := range entry {
			if err := host.CheckEntryValue(key, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// Lists are those of one role, by name.
type Lists map[string]List

func listPrefix(role host.Role) string { return Dir + "/" + string(role) + "-" }

func listPath(role host.Role, name string) string {
	return listPrefix(role) + url.PathEscape(name) + ".json"
}

// ListsOf reads a host's lists. It leaves out those that cannot be used, and the error names the first.
func ListsOf(snapshot host.Snapshot, role host.Role) (lists Lists, err error) {
	lists = Lists{}
	for _, path := range listPaths(snapshot, role) {
		var list List
		name, _ := url.PathUnescape(strings.TrimSuffix(strings.TrimPrefix(path, listPrefix(role)), ".json"))
		fault := decode(path, snapshot.Files[path].Content, &list)
		if fault == nil && list.check() != nil {
			fault = fmt.Errorf("%s is damaged (%w): move it away, and plan again", path, list.check())
		}
		if fault == nil {
			lists[name] = list
		} else if err == nil {
			err = fault
		}
	}
	return lists, err
}

func listPaths(snapshot host.Snapshot, role host.Role) (paths []string) {
	for path := range snapshot.Files {
		if strings.HasPrefix(path, listPrefix(role)) && strings.HasSuffix(path, ".json") {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// decode reads a file of Dir.
func decode[T any](path, content string, value *T) error {
	var header struct{ Format int }
	if json.Unmarshal([]byte(content), &header) == nil && header.Format > Format {
		return fmt.Errorf("%s has format %d, and this version of Slipway reads up to %d: upgrade the provider",
			path, header.Format, Format)
	}
	if json.Unmarshal([]byte(content), value) != nil || header.Format < 1 {
		return fmt.Errorf("%s is damaged: move it away, and plan again", path)
	}
	return nil
}

// Newest returns the newest copy of each list that the hosts hold.
// A copy that cannot be used is left out here. The plan for its host reports it.
func Newest(role host.Role, snapshots ...host.Snapshot) Lists {
	newest := Lists{}
	for _, snapshot := range snapshots {
		lists, _ := ListsOf(snapshot, role)
		newest = newest.Merge(lists)
	}
	return newest
}

// Merge returns the lists of both. Of two with one name, the other's is taken only if it is newer.
func (l Lists) Merge(other Lists) Lists {
	merged := Lists{}
	maps.Copy(merged, l)
	for name, list := range other {
		if have, exists := merged[name]; !exists || list.Serial > have.Serial {
			merged[name] = list
		}
	}
	return merged
}

// Next gives a resource's list its serial: that of the same list among these, or else a higher one.
// The apply's serial is the least that a changed list gets, since a host that is down may hold a newer copy.
func (l Lists) Next(name string, list List, applySerial int64) List {
	stored, exists := l[name]
	list.Serial = stored.Serial
	if !exists || !list.equal(stored) {
		list.Serial = max(applySerial, stored.Serial+1)
	}
	return list
}

// opening is one thing that a host lets in: a TCP port, or with port 0 all traffic.
type opening struct {
	From netip.Prefix `json:"from"`
	Port int          `json:"port,omitempty"`
}

// source is the address or range as both firewalls write it.
func (o opening) source() string {
	if o.From.IsSingleIP() {
		return o.From.Addr().String()
	}
	return o.From.String()
}

// covers reports whether a rule for o lets in all of the other.
func (o opening) covers(other opening) bool {
	return contains(o.From, other.From) && (o.Port == 0 || o.Port == other.Port)
}

func contains(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// parseSource reads an address or a range. The result is invalid for anything else, and then contains nothing.
func parseSource(text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix.Masked()
}

// openings is what the lists ask of the host with this address. Its own packets pass both firewalls anyway.
func (l Lists) openings(address string) (all []opening) {
	seen := map[opening]bool{}
	for _, name := range slices.Sorted(maps.Keys(l)) {
		ports := l[name].Ports
		if len(ports) == 0 {
			ports = []int{0}
		}
		for _, source := range l[name].Sources {
			for _, port := range ports {
				if o := (opening{source.Masked(), port}); o.source() != address && !seen[o] {
					seen[o] = true
					all = append(all, o)
				}
			}
		}
	}
	return all
}
