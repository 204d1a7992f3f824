package cluster

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// installation is the work that disturbs nothing that runs, in four stages.
type installation struct{ configure, prepare, load, start []converge.Step }

// install plans for one node all but the restarts. A service that needs one keeps its files until its turn,
// so that a bad setting never reaches more than one node's disk. Extra is what a control-plane node has besides.
func (r *review) install(n *node, work *installation, extra host.Repair) {
	repairs := []host.Repair{r.compareBasics(n), extra}
	r.spec.Reach.compareLeftovers(n, &repairs[0])
	var starts []string
	for _, service := range r.spec.services(r.cluster, n.Spec, n.Snapshot) {
		repair := service.Compare(n.Snapshot)
		if service.Unit == kubeletUnit {
			repair = r.compareKubelet(n, service.Running(n.Snapshot))
		}
		// A planned version of runc or the CNI plugins restarts nothing, and can break every new pod: it too goes node by node.
		if service.Unit == "" && r.HostConfigChanged && n.proven() {
			repair.Restart = slices.ContainsFunc(
				repair.Problems,
				func(p host.Problem) bool { return !p.InstalledVersion.IsZero() },
			)
		}
		// On a host that is not a node yet, a running unit is another installer's, and nobody's workload.
		if repair.Restart && !n.proven() && n.object == nil {
			repair.Start, repair.Restart = true, false
		}
		n.repairs = append(n.repairs, repair)
		if r.owns(n) {
			r.plan.Report(repair.Findings(n.Name)...)
		}
		if !repair.Restart {
			repairs = append(repairs, repair)
		}
		if repair.Start && service.Unit != kubeletUnit {
			starts = append(starts, service.Unit)
		}
	}
	if r.owns(n) {
		r.plan.Report(append(repairs[0].Findings(n.Name), extra.Findings(n.Name)...)...)
	}

	if missing := missingPackages(r.cluster, n.Facts); len(missing) > 0 {
		if r.owns(n) {
			r.plan.Drift(n.Name, "lacks the packages %s; want them installed", strings.Join(missing, ", "))
		}
		work.configure = append(
			work.configure,
			packagesStep(n, missing, r.spec.Reach.proxyVariables(r.cluster, n.Spec, n.Facts)),
		)
	}
	if slices.ContainsFunc(repairs, host.Repair.Configures) {
		work.configure = append(
			work.configure,
			converge.Step{Subject: n.Name, Name: "install programs and settings", Do: func(ctx context.Context) error {
				// A service that is down takes the new settings at once, and starts with them.
				if slices.ContainsFunc(
					repairs,
					func(repair host.Repair) bool { return repair.Start && repair.Configures() },
				) {
					if err := r.markUnproved(ctx, n); err != nil {
						return err
					}
				}
				return n.host.Configure(ctx, repairs...)
			}},
		)
	}
	work.load = append(work.load, r.sideLoad(n)...)
	if starts != nil {
		work.prepare = append(
			work.prepare,
			converge.Step{Subject: n.Name, Name: "start the node's services", Do: func(ctx context.Context) error {
				return n.startServices(ctx, starts, "")
			}},
		)
	}
}

func packagesStep(n *node, names, proxy []string) converge.Step {
	var script host.Script
	for _, variable := range proxy {
		script += host.Call("export", variable)
	}
	script += host.Call(append([]string{"install_packages", n.Facts.PackageManager()}, names...)...)
	if slices.Contains(names, "haproxy") {
		// Debian starts the package's own unit, which has nothing to serve.
		script += "systemctl disable -q --no-reload haproxy 2>/dev/null || true\n" + host.Call("stop_unit", "haproxy")
	}
	step := n.change("install packages", script)
	step.Next = "check the host's package sources, or install " + strings.Join(names, ", ") + " yourself"
	return step
}

// compareBasics covers the kernel's settings, and the CA that the kubelet trusts.
func (r *review) compareBasics(n *node) host.Repair {
	var repair host.Repair
	for _, name := range sysctls {
		if value := strings.TrimSpace(n.Files[sysctlPath(name)].Content); value != "1" {
			repair.Add(
				fmt.Sprintf("sysctl %s is %s, want 1", name, cmp.Or(value, "missing")),
				host.Script(
					fmt.Sprintf("[ -e %[1]s ] || quietly modprobe br_netfilter\necho 1 >%[1]s\n", sysctlPath(name)),
				),
			)
		}
	}
	if r.API.CA != "" {
		compareKeyFile(n.Snapshot, host.File{Path: caPath, Content: r.API.CA, Mode: host.Public}, &repair)
	}
	return repair
}

// startKubelet issues the kubelet's first certificate itself, which spares a bootstrap token and works with the API down.
// It runs whileStopped just before, and returns the host's time at the start.
func (r *review) startKubelet(ctx context.Context, n *node, whileStopped host.Script) (time.Time, error) {
	script := host.Call("mkdir", "-p", manifestDir)
	if r.kubeletCertProblem(n) != "" {
		pair, err := host.Sign(r.API.Authority(), kubeletRequest(n))
		if err != nil {
			return time.Time{}, err
		}
		// The kubelet rotates by moving this link, and refuses a plain file in its place.
		first := path.Join(path.Dir(kubeletCertPath), "kubelet-client-slipway.pem")
		script += host.Put(
			host.File{Path: first, Content: pair.Cert + pair.Key, Mode: host.Private},
		) + host.Call(
			"ln",
			"-sfn",
			first,
			kubeletCertPath,
		)
	}
	script += host.Call(
		"stop_unit",
		kubeletUnit,
	) + whileStopped + host.Call(
		"date",
		"-u",
		"+%Y-%m-%dT%H:%M:%S.%NZ",
	) + host.StartUnit(
		kubeletUnit,
	)
	out, err := n.host.Change(ctx, script)
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339Nano, strings.TrimSpace(out))
}

func pull(ctx context.Context, n *node, images ...string) error {
	_, err := n.host.Change(ctx, host.Script(host.Render(templates, "pull.sh", images)))
	return err
}

// nodeImages are fetched before the kubelet starts, so that a registry's refusal is this step's error.
func (r *review) nodeImages() []string {
	images := []string{r.spec.pauseImage(r.cluster), r.cluster.image("kube-proxy")}
	if r.cluster.CNI == KubeRouter {
		images = append(images, r.cluster.kubeRouterImage())
	}
	return images
}

func (n *node) kubelet() host.Repair { return n.repairs[len(n.repairs)-1] }

// startStep starts a kubelet that is down. Its Node is made first, so that it never exists without its taints.
func (r *review) startStep(n *node) converge.Step {
	return converge.Step{Subject: n.Name, Name: "start the kubelet", Do: func(ctx context.Context) error {
		if !n.proven() {
			if err := pull(ctx, n, r.nodeImages()...); err != nil {
				return err
			}
		}
		return r.bringBack(ctx, n)
	}}
}
