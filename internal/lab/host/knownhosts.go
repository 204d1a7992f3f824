//go:build linux

package host

import (
	"crypto/hmac"
	"crypto/sha1" // OpenSSH hashes host names with it.
	"encoding/base64"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
)

// Forget drops the hosts' keys from the lab's known_hosts file.
func Forget(hosts ...Host) error {
	return layout.Locked("known_hosts", func() error {
		text, err := os.ReadFile(layout.KnownHosts)
		if errors.Is(err, os.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		return os.WriteFile(layout.KnownHosts, []byte(withoutHosts(string(text), hosts)), 0o600)
	})
}

func withoutHosts(knownHosts string, hosts []Host) string {
	var kept strings.Builder
	for line := range strings.Lines(knownHosts) {
		patterns, _, _ := strings.Cut(line, " ")
		drop := slices.ContainsFunc(strings.Split(patterns, ","), func(pattern string) bool {
			return slices.ContainsFunc(hosts, func(h Host) bool { return matches(pattern, h.Address().String()) })
		})
		if !drop {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// matches knows the three forms ADDRESS, [ADDRESS]:PORT and |1|SALT|HASH.
func matches(pattern, address string) bool {
	hashed, ok := strings.CutPrefix(pattern, "|1|")
	if !ok {
		return pattern == address || strings.HasPrefix(pattern, "["+address+"]:")
	}
	encodedSalt, hash, _ := strings.Cut(hashed, "|")
	salt, err := base64.StdEncoding.DecodeString(encodedSalt)
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(address))
	return err == nil && hash == base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
