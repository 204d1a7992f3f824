package host

import (
	"strings"
)

// writtenPath lists the SHA-256 of each file that Slipway has written on the host.
const writtenPath = "/var/lib/slipway/written"

// ProbeWritten reads what WasWritten needs.
func ProbeWritten() Probe { return ProbeFiles(writtenPath) }

// WasWritten reports whether Slipway has put a file with that content on the host.
// A refresh judges a write-only value by it, since nothing of the value is in state.
func (s Snapshot) WasWritten(content string) bool { return s.WasWrittenWithSum(digest(content)) }

// WasWrittenWithSum is WasWritten for the content's SHA-256, in hexadecimal.
func (s Snapshot) WasWrittenWithSum(sum string) bool {
	return sum != "" && strings.Contains(s.Files[writtenPath].Content, sum)
}
