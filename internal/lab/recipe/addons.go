package recipe

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
	"github.com/slipway/terraform-provider-slipway/internal/lab/oci"
	"github.com/slipway/terraform-provider-slipway/internal/lab/store"
)

const (
	helmVersion    = "3.19.0"
	karmadaVersion = "v1.18.2"
)

// addons are what the tests of CRDs, Helm releases, Kuboard and KubeCube need.
func (c *catalog) addons() []*store.Part {
	return []*store.Part{
		helm(),
		karmadaCRDs(),
		c.etcdImage(),
		c.ownImage("kuboard", "a stand-in for Kuboard", "docker.io/eipwork/kuboard:v3"),
		c.ownImage("widgets", "a small controller", "registry.lab.test/widgets:1"),
		c.ownImage("kubecube", "a stand-in for KubeCube", "docker.io/kubecube/stand-in:1"),
		c.kubecubeChart(),
	}
}

// ownImage holds nothing but one of the programs in internal/lab/cmd.
func (c *catalog) ownImage(program, title, name string) *store.Part {
	build := goBuild{dir: c.repo, packages: "./internal/lab/cmd/" + program}
	sources, _ := filepath.Glob(filepath.Join(c.repo, build.packages, "*.go")) // The pattern is sound.
	for _, source := range sources {
		build.sources = append(build.sources, c.source(build.packages, filepath.Base(source)))
	}
	return &store.Part{
		Name: program, Title: title, Inputs: build.inputs(name),
		Build: func(ctx context.Context, dir string) error {
			if err := build.into(ctx, dir); err != nil {
				return err
			}
			return oci.Image{
				Names: []string{name}, Entrypoint: []string{"/" + program},
				Layers: []oci.Layer{{program: {Source: filepath.Join(dir, "bin", program)}}},
			}.Write(filepath.Join(dir, "registry"))
		},
	}
}

func (c *catalog) etcdImage() *store.Part {
	programs := c.etcd("etcd-3.5")
	name := "quay.io/coreos/etcd:" + c.version(c.tool(programs.Name), "go.etcd.io/etcd/server/v3")
	return &store.Part{
		Name: "etcd-image", Title: "the etcd image", Inputs: []string{revision, name}, Needs: []*store.Part{programs},
		Build: func(_ context.Context, dir string) error {
			return oci.Image{
				Names: []string{name}, Cmd: []string{"/usr/local/bin/etcd"},
				Layers: []oci.Layer{{"usr/local/bin/etcd": {Source: layout.Part(programs.Name, "bin", "etcd")}}},
			}.Write(filepath.Join(dir, "registry"))
		},
	}
}

func helm() *store.Part {
	source := prebuilt{
		conda:    []string{"kubernetes-helm=" + helmVersion},
		programs: []string{"helm"},
		upstream: func(string) (string, string) {
			file := fmt.Sprintf("https://get.helm.sh/helm-v%s-linux-%s.tar.gz", helmVersion, arch)
			return file, file + ".sha256sum"
		},
	}
	return &store.Part{
		Name:   "helm",
		Title:  "Helm " + helmVersion,
		Inputs: []string{revision, helmVersion},
		Build:  source.into,
	}
}

// karmadaCRDs come from the folder in SLIPWAY_LAB_DATA, or else from upstream.
func karmadaCRDs() *store.Part {
	url := githubRelease("karmada-io/karmada", karmadaVersion, "crds.tar.gz")
	return &store.Part{
		Name: "karmada-crds", Title: "Karmada's CRDs", Inputs: []string{revision, url},
		Build: func(ctx context.Context, dir string) error {
			archive, err := os.ReadFile(
				filepath.Join(os.Getenv("SLIPWAY_LAB_DATA"), "karmada-"+karmadaVersion, "crds.tar.gz"),
			)
			if err != nil {
				archive, err = httpGet(ctx, url)
				if err != nil {
					return fmt.Errorf("%w; or put it in $SLIPWAY_LAB_DATA/karmada-%s", err, karmadaVersion)
				}
			}
			return writeFile(filepath.Join(dir, "www", strings.TrimPrefix(url, "https://")), archive, 0o644)
		},
	}
}
