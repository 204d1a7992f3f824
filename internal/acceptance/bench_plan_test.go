//go:build acceptance && bench

package acceptance

import (
	"os"
	"testing"
)

// BenchmarkPlan times plans of five hosts. Figures are in seconds.
// If OTHER names another build of the provider, the two take turns on the same cluster.
func BenchmarkPlan(b *testing.B) {
	useHosts(b, "h1", "h2", "h3", "h4", "h5")
	w := newWorkspace(b, fiveHosts())
	w.change(b, fiveHosts())
	var f figures
	for range runs(b) {
		w.env = nil
		f.addWithLoad(b, "this build", func() { w.expectEmptyPlan(b) })
		if other := os.Getenv("OTHER"); other != "" {
			w.env = []string{"SLIPWAY_LAB_PROVIDER=" + other}
			f.addWithLoad(b, "the other build", func() { w.expectEmptyPlan(b) })
		}
	}
	f.print([2]string{"this build", "the other build"})
}
