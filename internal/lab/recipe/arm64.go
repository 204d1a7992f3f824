package recipe

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
	"github.com/slipway/terraform-provider-slipway/internal/lab/oci"
	"github.com/slipway/terraform-provider-slipway/internal/lab/store"
)

const (
	arm64 = "arm64"
	// bothArchitectures is the repository whose images have a manifest for amd64 and one for arm64.
	// Under upstream's names they stay as they are, so that building this set changes no other test.
	bothArchitectures = "registry.lab.test/multi"
)

// arm64 is the demo, and what one emulated worker needs. Its programs are compiled here, from their Go modules.
func (c *catalog) arm64() []*store.Part {
	cross := &catalog{repo: c.repo, foreign: arm64}
	system := vmSystem{
		name: "vm-arm64", title: "an arm64 system",
		machine:   layout.Machine{Arch: arm64},
		installed: "netbase",
		offered:   "iptables conntrack haproxy",
		scripts:   []string{"installed.sh"},
	}
	parts := append(c.demo(), qemu(), system.part(),
		cross.containerd("containerd-2.3", "github.com/containerd/containerd/v2"), cross.runc("runc-1.5"),
		cross.cniPlugins("cni-plugins-1.10"), cross.crictl(), cross.arm64Kubernetes(), cross.arm64Images(c))
	if arch != "amd64" {
		c.err = errors.New("the set arm64 is for an amd64 machine")
	}
	c.err = errors.Join(c.err, cross.err)
	return parts
}

// arm64Userland is Debian's files for the images, and the library that runc is linked with.
func arm64Userland() *store.Part {
	const packages = "busybox-static,iptables,nftables,ipset,conntrack,iproute2,libseccomp-dev"
	return &store.Part{
		Name: "arm64-userland", Title: "Debian's arm64 files", Inputs: []string{revision, packages},
		Build: func(ctx context.Context, dir string) error {
			return extractPackages(ctx, "bookworm", filepath.Join(dir, "root"), packages, "--architectures="+arm64)
		},
	}
}

// arm64Busybox is from the same Debian as the native image's.
func arm64Busybox() *store.Part {
	return &store.Part{
		Name: "arm64-busybox", Title: "Debian's arm64 BusyBox", Inputs: []string{revision, busyboxSuite},
		Build: func(ctx context.Context, dir string) error {
			root := filepath.Join(dir, "root")
			return extractPackages(ctx, busyboxSuite, root, "busybox-static", "--architectures="+arm64)
		},
	}
}

func arm64CompilerEnv() []string {
	root := layout.Part("arm64-userland", "root")
	return []string{
		"CC=aarch64-linux-gnu-gcc", "PKG_CONFIG_SYSROOT_DIR=" + root,
		"PKG_CONFIG_LIBDIR=" + root + "/usr/lib/aarch64-linux-gnu/pkgconfig",
		"CGO_CFLAGS=-idirafter " + root + "/usr/include",
	}
}

// arm64Kubernetes serves the kubelet, and keeps kube-proxy for its image.
func (c *catalog) arm64Kubernetes() *store.Part {
	build := c.tool("kubernetes-arm64")
	version := c.version(build, "k8s.io/kubernetes")
	numbers := strings.Split(trimV(version)+"..", ".")
	for _, variable := range []string{"gitVersion=" + version, "gitMajor=" + numbers[0], "gitMinor=" + numbers[1]} {
		build.ldflags = append(build.ldflags, "-X", "k8s.io/component-base/version."+variable)
	}
	release := download{"https://dl.k8s.io/release/" + version + "/bin/linux/arm64/kubelet", "kubelet.sha256", bareSum}
	return &store.Part{
		Name: "arm64-kubernetes", Title: "the arm64 kubelet and kube-proxy " + version, Inputs: build.inputs(),
		Build: func(ctx context.Context, dir string) error {
			if err := build.into(ctx, dir); err != nil {
				return err
			}
			return release.publishProgram(dir, "kubelet")
		},
	}
}

// arm64Images puts a worker's images into bothArchitectures, each beside the native catalog's.
func (c *catalog) arm64Images(native *catalog) *store.Part {
	router, _ := c.kubeRouterBuild()
	pause := goBuild{dir: c.repo, packages: "./internal/lab/cmd/pause", env: router.env}
	return &store.Part{
		Name: "arm64-images", Title: "the arm64 images", Inputs: router.inputs(bothArchitectures),
		Needs: []*store.Part{
			arm64Userland(), arm64Busybox(), c.arm64Kubernetes(),
			native.pause(), native.kubeRouter(), native.coreDNS(), kubernetes(Kubernetes), busybox(),
		},
		Build: func(ctx context.Context, dir string) error {
			if err := errors.Join(router.into(ctx, dir), pause.into(ctx, dir)); err != nil {
				return err
			}
			return writeARM64Images(ctx, dir)
		},
	}
}

func writeARM64Images(ctx context.Context, dir string) error {
	root := layout.Part("arm64-userland", "root")
	network, err := debianTree{root, filepath.Join(root, "usr")}.networkLayers(ctx)
	if err != nil {
		return err
	}
	shell, tools := network[0], network[1]
	shell["bin/busybox"] = oci.File{Source: layout.Part("arm64-busybox", "root/usr/bin/busybox")}
	program := func(path, source string) oci.Layer { return oci.Layer{path: {Source: source}} }
	kubernetes := "kubernetes-" + Kubernetes

	var errs []error
	add := func(part, name string, image oci.Image) {
		image.Arch, image.Names = arm64, []string{bothArchitectures + "/" + filepath.Base(name)}
		errs = append(errs, image.WriteBeside(filepath.Join(dir, "registry"), layout.Part(part, "registry"), name))
	}
	add("pause", "registry.k8s.io/pause:3.10.1", oci.Image{
		Entrypoint: []string{"/pause"}, User: "65535:65535",
		Layers: []oci.Layer{program("pause", filepath.Join(dir, "bin/pause"))},
	})
	add("busybox", "docker.io/library/busybox:1.37", oci.Image{Cmd: []string{"sh"}, Layers: []oci.Layer{shell}})
	add("kube-router", "docker.io/cloudnativelabs/kube-router:v2.11.1", oci.Image{
		Layers: []oci.Layer{shell, tools, program("usr/local/bin/kube-router", filepath.Join(dir, "bin/kube-router"))},
	})
	add(kubernetes, "registry.k8s.io/kube-proxy:v"+Kubernetes, oci.Image{
		Layers: []oci.Layer{
			shell, tools, program("usr/local/bin/kube-proxy", layout.Part("arm64-kubernetes", "bin/kube-proxy")),
		},
	})
	// A control plane takes all of its images from one repository. These have no arm64 manifest.
	alias := func(part, name string) {
		errs = append(errs, oci.Alias(filepath.Join(dir, "registry"), layout.Part(part, "registry"), name,
			bothArchitectures+"/"+filepath.Base(name)))
	}
	for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		alias(kubernetes, "registry.k8s.io/"+component+":v"+Kubernetes)
	}
	alias("coredns", "registry.k8s.io/coredns/coredns:v1.12.1")
	return errors.Join(errs...)
}
