package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/imagesource"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// asSystem gives recorded facts what another system is documented to have.
func asSystem(kernel, manager string) func(*host.Facts) {
	return func(f *host.Facts) {
		f.Kernel = kernel
		f.Commands = lines{manager, "ip", "ss", "flock", "gzip"}
		f.NetworkManager = manager != "apt-get"
		if strings.HasSuffix(kernel, "aarch64") {
			f.Machine = "aarch64"
		}
		f.CgroupV2 = !f.KernelBefore(5, 10)
	}
}

func TestOtherSystems(t *testing.T) {
	var examples []example
	steps := lines{
		stage(node.StepClaim, "h6"),
		stage(node.StepInstallPackages, "h6") + "; " + stage(node.StepConfigure, "h6"),
		stage(node.StepStartServices, "h6"),
		stage(node.StepStartKubelet, "h6"),
	}
	for name, facts := range map[string]func(*host.Facts){
		"Ubuntu 20.04": asSystem("5.4.0-200-generic", "apt-get"),
		"Ubuntu 22.04": asSystem("5.15.0-125-generic", "apt-get"),
		"Ubuntu 24.04": asSystem("6.8.0-48-generic", "apt-get"),
		"RHEL 8":       asSystem("4.18.0-553.el8_10.x86_64", "dnf"),
		"RHEL 9":       asSystem("5.14.0-503.el9_5.aarch64", "dnf"),
	} {
		examples = append(examples, example{name: name + " is installed", change: newWorker(facts), steps: steps})
	}
	checkPool(t, append(examples,
		example{
			name:   "CentOS 7 is refused a Kubernetes that its kernel cannot run",
			change: newWorker(asSystem("3.10.0-1160.el7.x86_64", "yum")),
			refusals: lines{
				"h6: its kernel 3.10.0-1160.el7.x86_64 is too old for Kubernetes 1.34.3 with containerd 2.3.8",
			},
		},
		example{
			name:  "a folder without the node's images is named",
			steps: installH6,
			warnings: lines{
				"h6: must pull */kube-router:*",
				"h6: must pull */kube-proxy:*",
				"h6: must pull */pause:*for amd64",
			},
			change: func(s *scene) {
				s.addWorker()
				s.pool.Sources.Images = []artifact.Image{
					{Name: "registry.k8s.io/kube-proxy:v1.34.3", Arch: artifact.ARM64},
				}
			},
		},
		example{
			name: "Docker is named", change: newWorker(func(f *host.Facts) { f.Docker = true }), steps: installH6,
			warnings: lines{"h6: Docker is on it, *"},
		},
	))
}

func TestGoldenFilesOfOtherSystems(t *testing.T) {
	site := imagesource.Sources{
		Proxy:   "http://proxy.example.com:3128",
		NoProxy: lines{".example.com"},
		Images:  []artifact.Image{{}},
		Registries: []imagesource.Registry{
			{
				Host:     "docker.io",
				Mirrors:  lines{"https://harbor.example.com/v2/hub"},
				CA:       "a CA\n",
				Username: "user",
				Password: "password",
			},
		},
	}
	for _, c := range []struct{ name, kernel, manager, kubernetes, nameserver string }{
		{"centos-7", "3.10.0-1160.el7.x86_64", "yum", "1.22.4", "192.0.2.53"},
		{"rhel-9", "5.14.0-503.el9_5.aarch64", "dnf", "1.34.3", "192.0.2.53"},
		{"ubuntu-24.04", "6.8.0-48-generic", "apt-get", "1.34.3", "127.0.0.53"},
	} {
		plane := examplePlane("etcd", "plane")
		plane.Cluster.Version, plane.Sources = compat.MustParse(c.kubernetes), site
		plane.Cluster.Components = compat.DefaultComponents(plane.Cluster.Version)
		facts := host.Facts{MayLowerOOMScore: true, Nameservers: lines{c.nameserver}, Resolved: c.manager == "apt-get"}
		asSystem(c.kernel, c.manager)(&facts)
		network("eth0", route("h1")+"/24")(&facts)
		var text strings.Builder
		for _, service := range plane.Nodes().Services(specs("h1")[0], host.Snapshot{Facts: facts}) {
			for _, file := range service.Files {
				fmt.Fprintf(&text, "==> %s (%04o)\n%s\n", file.Path, uint32(file.Mode), file.Content)
			}
		}
		assertGolden(t, c.name, text.String())
	}
}

func TestNoServerMissesAChangeOfFiles(t *testing.T) {
	var examples []example
	absences := map[string]func(*scene, string){"is off": (*scene).switchOff, "is in maintenance": (*scene).maintain}
	for name, absent := range absences {
		examples = append(examples, example{
			name:     "one " + name,
			refusals: lines{"h2: would miss a change of the API servers' files"},
			change: func(s *scene) {
				s.plane.Files = []staticpod.File{{Name: "encryption.yaml", Content: "a new key"}}
				absent(s, "h2")
			},
		})
	}
	checkPlane(t, examples)
}
