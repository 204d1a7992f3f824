package settingscheck

import (
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

var unknownKey = regexp.MustCompile(`Ignoring unknown key in TOML.* key=("[^"]*"|\S+)`)

// parseContainerdAnswer reads the output of check-containerd.sh. Only the wanted version's answer counts.
func parseContainerdAnswer(output string, version compat.Version) answer {
	first, rest, _ := strings.Cut(output, "\n")
	if asked, _ := compat.Find(first); asked != version {
		return answer{}
	}
	result := answer{known: true}
	for line := range strings.Lines(rest) {
		if failure, failed := strings.CutPrefix(strings.TrimSpace(line), "containerd: "); failed {
			result.objections = append(result.objections, "rejects its settings: "+failure)
		}
		if match := unknownKey.FindStringSubmatch(line); match != nil {
			key := strings.Join(strings.Fields(strings.Trim(match[1], `"`)), ".")
			result.objections = append(result.objections, "would ignore the unknown setting "+key)
		}
	}
	result.objections = slices.Compact(slices.Sorted(slices.Values(result.objections)))
	return result
}
