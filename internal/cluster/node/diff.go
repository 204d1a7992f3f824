package node

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Observed is what is known of one node.
type Observed struct {
	inventory.HostState
	// Object is nil when there is no such Node, or when the Nodes are unknown.
	Object *corev1.Node
	Time   time.Time
	// CA and Chain are as in cluster.Connection. CA is empty when it is unknown.
	CA, Chain string
	Servers   cluster.VersionRange
	// HostConfigChanged is set when the plan changes a setting that every host must take.
	HostConfigChanged bool
}

// Verified reports whether the node has ever passed a proof.
func (o Observed) Verified() bool { return o.Marker != nil && o.Marker.Verified }

// Difference is how one node differs from its spec. Each host.Repair holds problems, and what puts them right.
type Difference struct {
	// Basics covers the kernel's settings, and the CA that the kubelet trusts.
	Basics host.Repair
	// Leftovers covers the files of registries, of a proxy and of a serving certificate that are not declared.
	Leftovers host.Repair
	// Custom covers the user's host block. When that has changed, it waits for the node's turn as a restart does.
	Custom host.Repair
	// These cover the services. Balancer is zero in a cluster with a load balancer of its own.
	Base, Containerd, Balancer, Kubelet host.Repair
	// KubeletVersion is the one to run. In an upgrade it is the old one until every API server has the new.
	KubeletVersion compat.Version
	// RunningKubelet is the version that runs, or zero.
	RunningKubelet compat.Version
	// These are set when the kubelet's certificate as a client, or as a server, must be issued again.
	NeedsKubeletCert, NeedsServingCert bool
	// KubeletIsRejected is set when the API does not take the first. In a rotation it takes one from either CA.
	KubeletIsRejected bool
	MissingPackages   []string
	MissingImages     []artifact.Image
}

// Diff compares a node with its spec.
func Diff(spec Spec, o Observed) Difference {
	d := Difference{
		Basics:          compareBasics(spec, o),
		Leftovers:       spec.Sources.CompareLeftovers(o.Snapshot),
		Base:            compareBase(spec, o),
		Containerd:      o.startIfForeign(spec.containerd(o.Spec, o.Snapshot).Compare(o.Snapshot)),
		RunningKubelet:  spec.kubelet(o.Spec, o.Snapshot).Running(o.Snapshot),
		MissingPackages: append(spec.missingPackages(o.Facts), o.modulePackages()...),
		MissingImages:   spec.Sources.MissingImages(o.Snapshot),
	}
	d.Custom = spec.Host.Compare(o.Snapshot, spec.exportProxy(o.Spec, o.Facts))
	d.Custom.Restart = d.Custom.Needed() && o.HostConfigChanged && o.Verified()
	if spec.Cluster.Endpoint == "" {
		d.Balancer = o.startIfForeign(spec.balancer(o.Snapshot).Compare(o.Snapshot))
	}
	spec.compareServingFiles(o, &d.Leftovers)
	clientProblem, servingProblem := o.kubeletCertProblem(o.CA), spec.servingCertProblem(o)
	d.NeedsKubeletCert = clientProblem != ""
	d.KubeletIsRejected = d.NeedsKubeletCert &&
		!slices.ContainsFunc(pki.Certs(o.CA), func(ca string) bool { return o.kubeletCertProblem(ca) == "" })
	d.NeedsServingCert = servingProblem != ""
	d.KubeletVersion = o.Servers.ChooseKubelet(spec.Version, d.RunningKubelet)
	d.Kubelet = o.startIfForeign(compareKubelet(spec, o, d.KubeletVersion, clientProblem, servingProblem))
	return d
}

// services lists the repairs of the services, in the order in which they start.
func (d Difference) services() []host.Repair {
	return []host.Repair{d.Base, d.Custom, d.Containerd, d.Balancer, d.Kubelet}
}

// restarts lists the repairs that must wait for the node's turn in a roll, such as a running kubelet's new version.
func (d Difference) restarts() []host.Repair {
	return slices.DeleteFunc(d.services(), func(repair host.Repair) bool { return !repair.Restart })
}

// unitsToRestart names the units of those repairs. Base and Custom have none.
func (d Difference) unitsToRestart() (units []string) {
	for _, repair := range d.restarts() {
		if repair.Unit != "" {
			units = append(units, repair.Unit)
		}
	}
	return units
}

// unitsToStart names the units that are down, and must be started before the kubelet.
func (d Difference) unitsToStart() (units []string) {
	for _, repair := range d.services() {
		if repair.Start && repair.Unit != cluster.KubeletUnit {
			units = append(units, repair.Unit)
		}
	}
	return units
}

// NeedsRestart reports whether a service runs with other files or programs than wanted.
func (d Difference) NeedsRestart() bool { return len(d.restarts()) > 0 }

// startIfForeign turns a restart into a start on a host that is not a node yet.
// A unit that runs there is another installer's, and no pod depends on it.
func (o Observed) startIfForeign(repair host.Repair) host.Repair {
	if repair.Restart && !o.Verified() && o.Object == nil {
		repair.Start, repair.Restart = true, false
	}
	return repair
}

func compareBasics(spec Spec, o Observed) host.Repair {
	var repair host.Repair
	compareAcceptRA(o.Snapshot, &repair)
	for _, name := range spec.sysctls() {
		if value := strings.TrimSpace(o.Files[sysctlPath(name)].Content); value != "1" {
			script := fmt.Sprintf("[ -e %[1]s ] || quietly modprobe br_netfilter\necho 1 >%[1]s\n", sysctlPath(name))
			repair.Add(fmt.Sprintf("sysctl %s is %s, want 1", name, cmp.Or(value, "missing")), host.Script(script))
		}
	}
	if o.CA != "" {
		CompareKeyFile(o.Snapshot, host.File{Path: cluster.CAPath, Content: o.CA, Mode: host.Public}, &repair)
	}
	return repair
}

// compareBase counts a planned version of runc or the CNI plugins as a restart, so that it goes node by node.
// It restarts nothing, but can break every new pod.
func compareBase(spec Spec, o Observed) host.Repair {
	repair := spec.base(o.Snapshot).Compare(o.Snapshot)
	if o.HostConfigChanged && o.Verified() {
		otherVersion := func(p host.Problem) bool { return !p.InstalledVersion.IsZero() }
		repair.Restart = slices.ContainsFunc(repair.Problems, otherVersion)
	}
	return repair
}

// compareKubelet compares the service at the given version, and names a version that breaks the skew policy as such.
func compareKubelet(spec Spec, o Observed, version compat.Version, certProblems ...string) host.Repair {
	spec.Version = version
	repair := spec.kubelet(o.Spec, o.Snapshot).Compare(o.Snapshot)
	for i, problem := range repair.Problems {
		if violation := o.Servers.Skew(problem.InstalledVersion); violation != nil {
			repair.Problems[i].Text = violation.Rule + "; want " + version.Tag()
		}
	}
	for _, problem := range certProblems {
		if problem != "" {
			repair.Add(problem, "")
			repair.Restart = !repair.Start
		}
	}
	return repair
}

func (o Observed) kubeletCertRequest() pki.Request {
	return pki.Request{CommonName: "system:node:" + o.Name, Groups: []string{"system:nodes"}, Client: true}
}

// kubeletCertProblem accepts a certificate until its last day: the kubelet renews it while it runs.
func (o Observed) kubeletCertProblem(ca string) string {
	if ca == "" {
		return ""
	}
	const file = cluster.KubeletCertPath
	cert := host.LeafCertificate{CertPath: file, KeyPath: file, Request: o.kubeletCertRequest()}
	return cert.Problem(o.Snapshot, ca, o.Time, 0)
}
