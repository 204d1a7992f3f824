package containerdconfig

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

const (
	runtimes = `plugins."io.containerd.cri.v1.runtime".containerd.runtimes`
	base     = "version = 3\n[" + runtimes + ".runc]\nruntime_type = 'io.containerd.runc.v2'\n[" +
		runtimes + ".runc.options]\nSystemdCgroup = true\n"
	nvidia  = "[" + runtimes + ".nvidia]\nruntime_type = 'io.containerd.runc.v2'\n"
	imports = "imports = ['" + dropIns + "']\n"
)

func runtimeIn(t *testing.T, text string, keys ...string) any {
	t.Helper()
	parsed, err := parse(text)
	assert.NilError(t, err)
	return at(at(parsed, "plugins", runtimePlugin, "containerd", "runtimes"), keys...)
}

func TestWithoutSettingsTheFileStaysAsItWas(t *testing.T) {
	for _, live := range []string{"", base, "not TOML", base + nvidia} {
		assert.Equal(t, Build(base, "# only a comment", live), base)
	}
}

func TestSettingsAreMergedKeyByKey(t *testing.T) {
	merged := Build(base, nvidia+"["+runtimes+".runc.options]\nBinaryName = 'crun'\n", "")
	assert.Equal(t, runtimeIn(t, merged, "runc", "options", "BinaryName"), "crun")
	assert.Equal(t, runtimeIn(t, merged, "runc", "options", "SystemdCgroup"), true)
	assert.Equal(t, runtimeIn(t, merged, "nvidia", "options", "SystemdCgroup"), true)
	assert.Equal(t, Build(base, "\ufeff"+strings.ReplaceAll(nvidia, "\n", "\r\n"), ""), Build(base, nvidia, ""),
		"a file from Windows")
}

func TestTheOperatorsImportStaysAndOtherEditsDoNot(t *testing.T) {
	live := imports + base
	assert.Equal(t, Build(base, "", live), live)
	for _, rewritten := range []string{Build(base, "", live+nvidia), Build(base, "oom_score = 1", live)} {
		assert.Check(t, is.Contains(rewritten, dropIns))
		assert.Check(t, is.Nil(runtimeIn(t, rewritten, "nvidia")))
	}
	changed := Build(base, nvidia, live)
	assert.Equal(t, Build(base, nvidia, changed), changed, "a second look")
}

func TestWhatIsRefused(t *testing.T) {
	assert.NilError(t, Check(nvidia))
	assert.ErrorContains(t, Check("a = 1\nb = "), "line 2")
	assert.ErrorContains(t, Check("root = '/data'"), "root is managed by Slipway")
	assert.ErrorContains(t, Check("["+runtimes+".runc.options]\nSystemdCgroup = false"), "SystemdCgroup is managed")

	old := strings.ReplaceAll(nvidia, runtimePlugin, oldPlugin)
	one, two := compat.MustParse("1.7.30"), compat.MustParse("2.3.0")
	assert.NilError(t, CheckVersion(old, one))
	assert.NilError(t, CheckVersion("version = 3\n"+nvidia, two))
	assert.ErrorContains(t, CheckVersion(old, two), runtimePlugin)
	assert.ErrorContains(t, CheckVersion(nvidia, one), oldPlugin)
	assert.ErrorContains(t, CheckVersion("version = 2", two), "version = 3")
}
