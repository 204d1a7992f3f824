package host

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestGistFindsTheCauseUnderAProgramsUsageText(t *testing.T) {
	attempt := "Error: failed to parse kubelet flag: unknown flag: " +
		"--no-such-flag\nUsage:\n  kubelet [flags]\nFlags:\n" +
		strings.Repeat("      --fail-swap-on   Makes the Kubelet fail to start if swap is enabled\n  -v, "+
			"--v Level   an error's verbosity\n",
			100) +
		"kubelet.service: Failed with result 'exit-code'.\n"
	assert.Equal(t, ErrorExcerpt(attempt+attempt), "  Error: failed to parse kubelet flag: unknown flag: "+
		"--no-such-flag")
}
