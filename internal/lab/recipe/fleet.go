package recipe

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/lab/oci"
	"github.com/slipway/terraform-provider-slipway/internal/lab/store"
)

const karmadaModule = "github.com/karmada-io/karmada"

// karmadaCore are the programs of a Karmada that has no option on.
var karmadaCore = []string{"agent", "aggregated-apiserver", "controller-manager", "scheduler", "webhook"}

func (c *catalog) fleet() []*store.Part {
	return []*store.Part{
		haproxyImage(),
		c.karmadaImages("karmada", "karmada", karmadaCore...),
		c.toolImages("network-proxy", "sigs.k8s.io/apiserver-network-proxy", "registry.k8s.io/kas-network-proxy",
			map[string]string{"server": "proxy-server", "agent": "proxy-agent"}),
	}
}

// hub adds Karmada's optional programs, and the next minor version.
func (c *catalog) hub() []*store.Part {
	const next = "karmada-1.19"
	options := []string{"descheduler", "karmada-search", "metrics-adapter", "scheduler-estimator"}
	karmadactl := c.karmadaBuild("karmada")
	karmadactl.packages = karmadaModule + "/cmd/karmadactl"
	return []*store.Part{
		c.karmadaImages("karmada-options", "karmada", options...),
		{Name: "karmadactl", Title: "karmadactl", Inputs: karmadactl.inputs(), Build: karmadactl.into},
		c.metricsServer(),
		c.karmadaImages(next, next, karmadaCore...),
		c.karmadaCRDsFromSource(next),
	}
}

// karmadaBuild has the tag with which upstream builds 1.18.
// Without it, the scheduler panics when it first asks an estimator.
func (c *catalog) karmadaBuild(tool string) goBuild {
	build := c.tool(tool)
	if strings.HasPrefix(c.version(build, karmadaModule), "v1.18.") {
		build.tags = "kubernetes_protomessage_one_more_release"
	}
	return build
}

// karmadaImages builds some of the programs of a tool's module, which are named by their folders in cmd.
func (c *catalog) karmadaImages(name, tool string, programs ...string) *store.Part {
	build := c.karmadaBuild(tool)
	build.packages = ""
	paths := map[string]string{}
	for _, program := range programs {
		build.packages += " " + karmadaModule + "/cmd/" + program
		paths[program] = "bin/karmada-" + strings.TrimPrefix(program, "karmada-")
	}
	return c.images(name, build, karmadaModule, "docker.io/karmada", paths)
}

// karmadaCRDsFromSource packs the folder that upstream releases as crds.tar.gz, and serves it under that URL.
func (c *catalog) karmadaCRDsFromSource(tool string) *store.Part {
	build := c.tool(tool)
	url := githubRelease("karmada-io/karmada", c.version(build, karmadaModule), "crds.tar.gz")
	return &store.Part{
		Name: tool + "-crds", Title: "the CRDs of " + tool, Inputs: []string{revision, url},
		Build: func(ctx context.Context, dir string) error {
			module, err := build.moduleFolder(ctx, karmadaModule)
			if err != nil {
				return err
			}
			folder, files := filepath.Join(module, "charts/karmada/_crds"), oci.Layer{}
			err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					files["crds/"+name] = oci.File{Source: filepath.Join(folder, name)}
				}
				return err
			})
			if err != nil {
				return err
			}
			archive, err := gzipped(files)
			if err != nil {
				return err
			}
			return writeFile(filepath.Join(dir, "www", strings.TrimPrefix(url, "https://")), archive, 0o644)
		},
	}
}

// toolImages puts each program in an image of its own, at the path that it has upstream.
func (c *catalog) toolImages(name, module, repository string, paths map[string]string) *store.Part {
	return c.images(name, c.tool(name), module, repository, paths)
}

func (c *catalog) images(name string, build goBuild, module, repository string, paths map[string]string) *store.Part {
	version := c.version(build, module)
	return &store.Part{
		Name: name, Title: filepath.Base(module) + " " + version, Inputs: build.inputs(repository, fmt.Sprint(paths)),
		Build: func(ctx context.Context, dir string) error {
			if err := build.into(ctx, dir); err != nil {
				return err
			}
			for program, path := range paths {
				image := oci.Image{
					Names: tagged(repository+"/"+filepath.Base(path), version), Entrypoint: []string{"/" + path},
					Layers: []oci.Layer{{path: {Source: filepath.Join(dir, "bin", program)}, "tmp": {Sticky: true}}},
				}
				if err := image.Write(filepath.Join(dir, "registry")); err != nil {
					return err
				}
			}
			return os.RemoveAll(filepath.Join(dir, "bin"))
		},
	}
}

// haproxyImage has the tag that the provider pins, whatever Debian's version.
func haproxyImage() *store.Part {
	names := tagged("docker.io/library/haproxy", "3.2-alpine")
	return &store.Part{
		Name:   "haproxy-image",
		Title:  "the HAProxy image",
		Inputs: append([]string{revision}, names...),
		Needs:  []*store.Part{debian()},
		Build: func(_ context.Context, dir string) error {
			found, err := hostsDebian().find("usr/sbin/haproxy")
			if err != nil {
				return err
			}
			layer := oci.Layer{"usr/local/sbin/haproxy": {Source: found[0].source}}
			if err := hostsDebian().addLibraries(layer, found[0].source); err != nil {
				return err
			}
			return oci.Image{Names: names, Layers: []oci.Layer{layer}}.Write(filepath.Join(dir, "registry"))
		},
	}
}

// kubecubeChart serves our stand-in under the URL of upstream's chart.
func (c *catalog) kubecubeChart() *store.Part {
	const folder = "internal/lab/cmd/kubecube/chart"
	const url = "github.com/kubecube-io/kubecube-chart/archive/refs/tags/v1.8.3.tar.gz"
	files := oci.Layer{}
	_ = fs.WalkDir(os.DirFS(filepath.Join(c.repo, folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files["kubecube-chart/"+name] = oci.File{Text: c.source(folder, name)}
		}
		return err // The checkout is wrong, which another source reports.
	})
	return &store.Part{
		Name:   "kubecube-chart",
		Title:  "a stand-in for KubeCube's chart",
		Inputs: []string{revision, url, fmt.Sprint(files)},
		Build: func(_ context.Context, dir string) error {
			archive, err := gzipped(files)
			if err != nil {
				return err
			}
			return writeFile(filepath.Join(dir, "www", url), archive, 0o644)
		},
	}
}
