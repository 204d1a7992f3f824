package cluster

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var update = flag.Bool("update", false, "write the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := "testdata/" + name + ".golden"
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got != string(want) {
		t.Errorf(
			"%s differs; run with -update, and read git diff. A changed file restarts its service on every existing node.",
			path,
		)
	}
}

func TestGoldenFiles(t *testing.T) {
	for _, version := range []string{"1.22.4", "1.34.3"} {
		plane := examplePlane("etcd", "plane")
		plane.Cluster.Version = compat.MustParse(version)
		plane.Cluster.Components = compat.DefaultComponents(plane.Cluster.Version)
		plane.ExtraNames, plane.ExtraArgs[Scheduler] = lines{"api.example.com"}, map[string]string{"v": "2"}
		// Two networks, so that the files show which address goes where.
		server := host.NewSpec("h1", host.Entry{"address": "192.0.2.11", "internal_address": route("h1")})

		t.Run("a node of "+version+" has these files", func(t *testing.T) {
			var text strings.Builder
			for _, service := range plane.nodes().services(plane.Cluster, server, host.Snapshot{Facts: host.Facts{MayLowerOOMScore: true}}) {
				for _, file := range service.Files {
					fmt.Fprintf(&text, "==> %s (%04o)\n%s\n", file.Path, uint32(file.Mode), file.Content)
				}
			}
			golden(t, "node-"+version, text.String())
		})
		t.Run("kubeadm "+version+" is given these configurations", func(t *testing.T) {
			golden(
				t,
				"kubeadm-"+version,
				"==> local\n"+plane.localConfig(server)+"\n==> shared\n"+plane.sharedConfig(server, false),
			)
		})
	}
}
