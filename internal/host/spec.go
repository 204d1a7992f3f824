// Package host reads and changes Linux hosts: facts, files, programs, units and locks.
package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// Entry is a host as the user wrote it. It is a map because Terraform drops misspelt keys of an object silently.
type Entry = map[string]string

// Spec is a checked Entry.
type Spec struct {
	Name            string
	Address         string
	InternalAddress string
	// InternalAddressV6 is used only by the nodes of a dual-stack cluster.
	InternalAddressV6 string `json:",omitempty"`
	Port              int
	Profile           string
	HostKey           string
	Maintenance       bool
	Entry             Entry
}

// EntryKeys are the keys that an Entry may have.
var EntryKeys = []string{
	"address", "internal_address", "internal_address_v6", "port", "ssh_profile", "host_key", "maintenance",
}

var addressPattern = regexp.MustCompile(`^[A-Za-z0-9_:][A-Za-z0-9_.:%-]*$`)

// CheckEntryValue judges one key of an Entry by itself.
func CheckEntryValue(key, value string) error {
	switch key {
	case "address":
		_, notIP := netip.ParseAddr(value)
		if !addressPattern.MatchString(value) || notIP != nil && strings.Contains(value, ":") {
			return fmt.Errorf("%q is not an IP address or a host name; the user and the port are separate settings",
				value)
		}
	case "internal_address":
		if !isClusterAddress(value) {
			return fmt.Errorf("%q is not an IPv4 address that other hosts can reach", value)
		}
	case "internal_address_v6":
		address, _ := netip.ParseAddr(value)
		if !address.Is6() || address.Is4In6() || !address.IsGlobalUnicast() || address.Zone() != "" {
			return fmt.Errorf("%q is not an IPv6 address that other hosts can reach", value)
		}
	case "port":
		if port, err := strconv.Atoi(value); err != nil || port < 1 || port > 65535 {
			return fmt.Errorf("%q is not a port from 1 to 65535", value)
		}
	case "host_key":
		return remote.CheckHostKey(value)
	case "maintenance":
		if value != "true" && value != "false" {
			return fmt.Errorf("%q is neither true nor false", value)
		}
	case "ssh_profile":
	default:
		return fmt.Errorf("%q is not a host setting; they are %s", key, strings.Join(EntryKeys, ", "))
	}
	return nil
}

func isClusterAddress(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is4() && address.IsGlobalUnicast()
}

// CheckEntry judges the keys of an Entry together.
func CheckEntry(entry Entry) error {
	switch {
	case entry["address"] == "":
		return errors.New("address is required")
	case entry["internal_address"] == "" && !isClusterAddress(entry["address"]):
		return fmt.Errorf("the cluster cannot use %q: set internal_address to the host's IPv4 address",
			entry["address"])
	}
	return nil
}

// NewSpec reads an entry that has passed its checks.
func NewSpec(name string, entry Entry) Spec {
	port, _ := strconv.Atoi(entry["port"]) // Unset leaves 0: the profile's port.
	spec := Spec{
		Name: name, Address: entry["address"], InternalAddress: cmp.Or(entry["internal_address"], entry["address"]),
		Port: port, Profile: entry["ssh_profile"], HostKey: entry["host_key"],
		Maintenance: entry["maintenance"] == "true", Entry: entry,
	}
	// One IPv6 address has many spellings, and hosts report it in the shortest.
	if address, err := netip.ParseAddr(entry["internal_address_v6"]); err == nil {
		spec.InternalAddressV6 = address.String()
	}
	return spec
}

// NewSpecs reads a map of entries, sorted by name.
func NewSpecs(entries map[string]Entry) []Spec {
	specs := make([]Spec, 0, len(entries))
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		specs = append(specs, NewSpec(name, entries[name]))
	}
	return specs
}

// Route is how SSH reaches the host, as [PROFILE/]ADDRESS[:PORT]. It is the key of snapshots, locks and host keys.
func (s Spec) Route() string {
	route := s.Address
	if s.Port != 0 {
		route = net.JoinHostPort(s.Address, strconv.Itoa(s.Port))
	}
	if s.Profile != "" {
		route = s.Profile + "/" + route
	}
	return route
}

// ParseRoute reads [PROFILE/]ADDRESS[:PORT].
func ParseRoute(route string) (Spec, error) {
	entry := Entry{"address": route}
	if profile, rest, found := strings.Cut(route, "/"); found {
		entry = Entry{"ssh_profile": profile, "address": rest}
	}
	if address, port, err := net.SplitHostPort(entry["address"]); err == nil {
		entry["address"], entry["port"] = address, port
	}
	for key, value := range entry {
		if err := CheckEntryValue(key, value); err != nil {
			return Spec{}, err
		}
	}
	return NewSpec(entry["address"], entry), nil
}

// At returns the host's internal address with a port.
func (s Spec) At(port int) string { return net.JoinHostPort(s.InternalAddress, strconv.Itoa(port)) }

// Without returns the hosts of from that are not in other. A name at a new internal address is another host.
func Without(from, other []Spec) []Spec {
	known := map[[2]string]bool{}
	for _, spec := range other {
		known[[2]string{spec.Name, spec.InternalAddress}] = true
	}
	return slices.DeleteFunc(slices.Clone(from),
		func(s Spec) bool { return known[[2]string{s.Name, s.InternalAddress}] })
}
