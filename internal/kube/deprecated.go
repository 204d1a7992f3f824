package kube

import (
	"path"
	"regexp"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

var metricLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)

// DroppedAPIs reads an API server's /metrics, and names the APIs that clients have used since it started
// and that the target version no longer serves.
func DroppedAPIs(metrics string, target compat.Version) []string {
	var dropped []string
	for line := range strings.Lines(metrics) {
		if !strings.HasPrefix(line, "apiserver_requested_deprecated_apis{") {
			continue
		}
		labels := map[string]string{}
		for _, match := range metricLabel.FindAllStringSubmatch(line, -1) {
			labels[match[1]] = match[2]
		}
		removed, err := compat.Parse(labels["removed_release"] + ".0")
		if err == nil && target.AtLeast(removed.Major, removed.Minor) {
			dropped = append(dropped, path.Join(labels["group"], labels["version"])+" "+labels["resource"])
		}
	}
	return dropped
}
