package node

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
)

func TestOnlyRunningSandboxesOutsideTheRangeAreReleased(t *testing.T) {
	results, tasks := t.TempDir(), t.TempDir()
	podRange := netip.MustParsePrefix("10.244.5.0/24")
	list := func() string {
		out, err := exec.Command("sh", "-uc", string(sandboxesScript(results, tasks))).CombinedOutput()
		assert.NilError(t, err, string(out))
		return string(out)
	}
	assert.Equal(t, list(), "")

	for name, address := range map[string]string{
		"pods-aa-eth0": "10.244.5.2/24", "pods-bb-eth0": "10.244.3.2/24", "other-net-cc-eth0": "10.88.0.2/16",
		"pods-dd-eth0": "10.244.3.3/24", "cni-loopback-aa-lo": "127.0.0.1/8",
	} {
		result := `{"kind":"cniCacheV1","result":{"ips":[{"address":"` + address + `"},{"address":"fd00::2/64"}]}}`
		assert.NilError(t, os.WriteFile(filepath.Join(results, name), []byte(result), 0o600))
	}
	for _, id := range []string{"aa", "bb", "cc"} {
		assert.NilError(t, os.Mkdir(filepath.Join(tasks, id), 0o700))
	}
	const reserved = "10.244.3.3\n10.244.5.2\nlast_reserved_ip.0\nlock\n"
	script := string(releaseScript(cluster.Ranges{podRange}, list(), reserved))
	assert.Check(t, strings.Contains(script, "for id in cc bb; do"), script)
	assert.Check(t, strings.HasSuffix(script, "\nrm -f /var/lib/cni/networks/pods/10.244.3.3\n"), script)
}
