package access

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

const (
	oneContext = `apiVersion: v1
kind: Config
current-context: prod
clusters:
- {name: prod, cluster: {server: "https://127.0.0.1:1"}}
- {name: test, cluster: {server: "https://127.0.0.1:2"}}
contexts:
- {name: prod, context: {cluster: prod}}
`
	twoContexts = oneContext + "- {name: test, context: {cluster: test}}\n"
)

// inHome writes a kubeconfig into a new home folder, and returns its path as a user would give it.
func inHome(t *testing.T, content string) string {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	assert.NilError(t, os.WriteFile(filepath.Join(home, "config"), []byte(content), 0o600))
	return "~/config"
}

func TestAKubeconfigLeadsToItsServer(t *testing.T) {
	for _, c := range []struct{ name, content, context, want string }{
		{"an only context needs no name", oneContext, "", "https://127.0.0.1:1"},
		{"a named context wins over the current one", twoContexts, "test", "https://127.0.0.1:2"},
		{"CRLF makes no difference", strings.ReplaceAll(oneContext, "\n", "\r\n"), "", "https://127.0.0.1:1"},
		{"nor does a BOM", "\uFEFF" + oneContext, "", "https://127.0.0.1:1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			client, err := Target{KubeconfigPath: inHome(t, c.content), Context: c.context}.Connect(t.Context(), nil)
			assert.NilError(t, err)
			if client.Config.Host != c.want {
				t.Errorf("got %s, want %s", client.Config.Host, c.want)
			}
		})
	}
}

func TestAKubeconfigIsRefused(t *testing.T) {
	for _, c := range []struct{ name, content, context, suffix, want string }{
		{"when several contexts leave the choice open", twoContexts, "", "", "set context to one of prod, test"},
		{"when it lacks the context", twoContexts, "prd", "", `no context "prd"; it has prod, test`},
		{"when it is empty", "", "", "", "has no context"},
		{"when it is not YAML", "{", "", "", "read the kubeconfig"},
		{"when it is missing", oneContext, "", ".old", "config.old"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Target{
				KubeconfigPath: inHome(t, c.content) + c.suffix,
				Context:        c.context,
			}.Connect(t.Context(), nil)
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
		})
	}
}
