//go:build acceptance

package acceptance

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func zipBomb(t *testing.T) string {
	t.Helper()
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	file, err := packer.Create("crds.yaml")
	for i := 0; i < 200 && err == nil; i++ {
		_, err = file.Write(make([]byte, 1<<20))
	}
	if closeErr := packer.Close(); err != nil || closeErr != nil {
		t.Fatal(err, closeErr)
	}
	return archive.String()
}

// testLimits gives Terraform and the provider 1 GiB each,
// so that an input which is not refused in time ends in a crash.
func testLimits(t *testing.T) {
	const cluster = `cluster = { kubeconfig_path = "none" }`
	crds := func(source string) string {
		return fmt.Sprintf("resource \"slipway_crds\" \"main\" {\n%s\nsource = %q\n}", cluster, source)
	}
	release := func(chart, more string) string {
		return fmt.Sprintf("resource \"slipway_helm_release\" \"main\" {\n%s\nname = \"web\"\nchart = %q\n%s\n}",
			cluster, chart, more)
	}
	w := newWorkspace(t, hcl(requiredProviders))
	w.copyCharts(t)
	w.put(t, "bomb.zip", zipBomb(t))
	w.put(t, "deep.yaml", "a: "+strings.Repeat("[", 50000))
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	w.put(t, "laughs.yaml", laughs)
	for _, name := range []string{"huge", "web/huge"} {
		w.put(t, name, "")
		assert.NilError(t, os.Truncate(w.path(name), 8<<30))
	}
	var many []string
	for i := range 16 {
		many = append(many, fmt.Sprint("h", i+1))
	}
	w.put(t, "capped", "#!/bin/sh\nulimit -d 1048576\nexec terraform \"$@\"\n")
	w.program = w.path("capped")
	if os.Chmod(w.program, 0o700) != nil {
		t.Fatal("cannot make the script executable")
	}
	for name, c := range map[string]struct{ config, want string }{
		"a huge file of CRDs":          {crds("huge"), "larger than the limit of 64 MiB"},
		"an archive that unpacks huge": {crds("bomb.zip"), "larger than the limit of 64 MiB"},
		"deep nesting":                 {crds("deep.yaml"), "exceeded max depth"},
		"aliases that multiply":        {crds("laughs.yaml"), "excessive aliasing"},
		"the same in values":           {release("./cni", `values = [file("laughs.yaml")]`), "excessive aliasing"},
		"a huge file in a chart":       {release("./web", ""), "larger than the maximum"},
		"too many servers": {strings.TrimPrefix(layout{members: hosts("h1"), servers: many}.String(),
			requiredProviders), "at most 15"},
		"a huge file for an API server": {
			strings.TrimPrefix(layout{members: hosts("h89"), servers: hosts("h89"), plane: "files {\nname = " +
				"\"a\"\nsource = \"huge\"\n}"}.String(), requiredProviders), "larger than the limit of 512 KiB",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w.write(t, hcl(requiredProviders+c.config))
			w.expectFailure(t, "plan", c.want)
		})
	}
}
