package staticpod

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func TestAnExitIsExplainedWithoutTheFilesText(t *testing.T) {
	const key = "Zm9yIHRlc3RzIG9ubHksIDMyIGJ5dGVzIGxvbmcuLi4="
	const header = `E1229 07:12:45.451326       1 run.go:72] "command failed" err=`
	const decoding = "error while parsing file: error decoding encryption provider configuration file "
	snapshot := host.Snapshot{Files: map[string]host.ObservedFile{
		cluster.FilesDir + "/encryption.yaml": host.NewObservedFile(
			"# The encryption of secrets.\nkind: EncryptionConfiguration\n" +
				"resources:\n- providers:\n  - aescbc:\n      keys:\n      - name: first\n        " +
				"secret: " + key + "\n",
		),
		cluster.FilesDir + "/tokens.csv": host.NewObservedFile("hunter,ann,1\n"),
	}}
	for _, c := range []struct{ name, logged, want string }{
		{
			name: "a file of one line that is quoted whole",
			logged: header + `"` + decoding + `\"/etc/kubernetes/files/encryption.yaml\": Object 'Kind' is ` +
				`missing in '{\"secret\":\"` + key + `\"}'"`,
			want: `"command failed" err="` + decoding + `\"/etc/kubernetes/files/encryption.yaml\": Object ` +
				`'Kind' is missing`,
		},
		{
			name: "a file of several lines that is quoted whole",
			logged: header + `<  ` + decoding + `"/etc/kubernetes/files/encryption.yaml": Object 'Kind' is ` +
				`missing in 'secret: ` + key + `  name: first `,
			want: `"command failed" err=` + decoding + `"/etc/kubernetes/files/encryption.yaml": Object 'Kind' ` +
				`is missing`,
		},
		{
			name: "the start of a value, as YAML's errors have it",
			logged: header + "<  yaml: unmarshal errors:    line 7: cannot unmarshal " +
				"!!str `" + key[:7] + "...` into int  > I1229 07:12:46.000000 1 a.go:1] next",
			want: "\"command failed\" err=yaml: unmarshal errors: line 7: cannot unmarshal !!str `(hidden)` into int",
		},
		{
			name:   "a value that was taken for a field",
			logged: `Error: unknown field "secret:` + key + `"`,
			want:   `Error: unknown field "(hidden)"`,
		},
		{
			name:   "a value that is a plain word",
			logged: `Error: duplicate token "hunter"`,
			want:   `Error: duplicate token "(hidden)"`,
		},
		{
			name:   "the names of fields stay",
			logged: `Error: resources[0].providers: Required value`,
			want:   `Error: resources[0].providers: Required value`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, explainExit(c.logged, snapshot), c.want)
		})
	}
}
