// Package layout says where the lab keeps its files. A machine has one lab,
// which all checkouts share.
package layout

import (
	"cmp"
	"os"
	"path/filepath"
)

const (
	// State holds what lasts until `lab down`: the hosts' disks and the logs.
	State = "/var/lib/slipway-lab"
	// Run holds what means nothing after a reboot: locks and runc's records.
	Run = "/run/slipway-lab"

	// KnownHosts is filled by the provider, which trusts a host on first use.
	KnownHosts = State + "/known_hosts"
	// RequestLog has a line for each request to the lab's internet.
	RequestLog = State + "/requests.log"
	// Offline exists while that internet is switched off.
	Offline = State + "/offline"

	// User is the account through which the provider gets into the hosts.
	User = "ops"
)

// Cache holds everything that `lab build` makes.
func Cache() string {
	return cmp.Or(os.Getenv("SLIPWAY_LAB_CACHE"), "/var/cache/slipway-lab")
}

// Parts is the folder with a link to the current build of each part.
func Parts() string { return filepath.Join(Cache(), "parts") }

// Part is a path inside the current build of the named part.
func Part(name string, elem ...string) string {
	return filepath.Join(append([]string{Parts(), name}, elem...)...)
}

// Downloads is the provider's download cache.
func Downloads() string { return filepath.Join(Cache(), "downloads") }

// CACert is the certificate of the CA that vouches for the lab's internet.
func CACert() string { return Part("keys", "ca.crt") }

// CAKey is the key of CACert.
func CAKey() string { return Part("keys", "ca.key") }

// SSHKey is User's private key; the public one has ".pub" appended.
func SSHKey() string { return Part("keys", "id_ed25519") }

// Rootfs is the bare Debian system under every host's overlay.
func Rootfs() string { return Part("debian", "rootfs") }

// Runc is the program that boots hosts.
func Runc() string { return Part("runc", "bin", "runc") }

// ProviderMirror is the file system mirror in which Terraform finds the provider.
func ProviderMirror() string { return Part("terraform", "mirror") }
