package etcd

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"
	"pgregory.net/rapid"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// A change to the unit or the env file restarts every member of every cluster, so it must never be an accident.
func TestFilesMatchTheirGoldenCopies(t *testing.T) {
	spec := exampleSpec()
	spec.Tuning = Tuning{QuotaBackendBytes: new(int64(8 * host.GiB)), MaxWALs: new(int64(0)), LogLevel: "warn"}
	spec.ExtraEnv = map[string]string{"ETCD_TLS_MIN_VERSION": "TLS1.3", "ETCD_CORS": "*"}
	for _, file := range spec.service(hosts("h1")[0]).Files {
		golden.Assert(t, file.Content, filepath.Base(file.Path)+".golden")
	}
}

func TestAShellReadsAnyValueFromTheEnvFile(t *testing.T) {
	seedRapid(t)
	dir := t.TempDir()
	values := rapid.OneOf(rapid.StringOf(rapid.RuneFrom([]rune("'\"\\$`!*?~#&;|<>(){}[]=%:- q"))),
		rapid.StringMatching(`\PC*`))
	rapid.Check(t, func(t *rapid.T) {
		spec, value := exampleSpec(), values.Draw(t, "value")
		spec.ExtraEnv = map[string]string{"ETCD_EXTRA": value}
		command := exec.Command("sh", "-eu")
		command.Dir = dir
		command.Stdin = strings.NewReader(
			spec.env(hosts("h1")[0]) + `printenv ETCDCTL_ENDPOINTS; printf %s "$ETCD_EXTRA"`,
		)
		out, err := command.CombinedOutput()
		if want := "https://127.0.0.1:2379\n" + value; err != nil || string(out) != want {
			t.Fatalf("got %q (%v), want %q", out, err, want)
		}
	})
}

func TestRule1TheUnitDoesNotStartWithoutItsLog(t *testing.T) {
	dir := t.TempDir()
	values := struct{ DataDir, BootstrapEnv, User string }{DataDir: dir, BootstrapEnv: "bootstrap.env"}
	text := host.Render(templates, "etcd.service", values)
	_, guard, _ := strings.Cut(text, "\nExecStartPre=")
	guard, _, _ = strings.Cut(guard, "\n")
	for setUp, want := range map[string]bool{
		"mkdir -p member/wal": false, "touch bootstrap.env": true, "mkdir -p member/wal; touch member/wal/0.wal": true,
	} {
		command := exec.Command("sh", "-c", setUp+"\n"+strings.ReplaceAll(guard, "$$", "$"))
		command.Dir = t.TempDir()
		command.Env = append(os.Environ(), "ETCD_DATA_DIR="+command.Dir)
		err := command.Run()
		assert.Check(t, (err == nil) == want, "after %q, the check before the start gives %v", setUp, err)
	}
}

func TestRule1ExtraEnvCannotChangeAMembersIdentity(t *testing.T) {
	for name, allowed := range map[string]bool{
		"ETCD_TLS_MIN_VERSION": true, "ETCD_FORCE_NEW_CLUSTER": false, "ETCD_INITIAL_CLUSTER_STATE": false,
		"ETCD_WAL_DIR": false, "ETCD_PEER_CLIENT_CERT_AUTH": false, "ETCD_LOG_LEVEL": false, "--log-level": false,
	} {
		err := CheckExtraEnv(name)
		assert.Check(t, (err == nil) == allowed, "%s gives %v", name, err)
	}
}
