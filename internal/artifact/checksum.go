package artifact

import (
	"path"
	"regexp"
	"strings"
)

var sha256Hex = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)

// findChecksum reads a file's SHA-256 from a list as sha256sum prints it, or
// from a text that is one bare sum. It passes over other lines, such as those
// of a PGP signature.
func findChecksum(text, fileName string) (string, bool) {
	if bare := strings.TrimSpace(text); sha256Hex.MatchString(bare) {
		return strings.ToLower(bare), true
	}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) == 2 && sha256Hex.MatchString(fields[0]) &&
			path.Base(strings.TrimPrefix(fields[1], "*")) == fileName {
			return strings.ToLower(fields[0]), true
		}
	}
	return "", false
}
