package cluster

import (
	"errors"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

func kubeletRequest(n *node) pki.Request {
	return pki.Request{CommonName: "system:node:" + n.Name, Groups: []string{"system:nodes"}, Client: true}
}

// kubeletCertProblem asks for no margin: the kubelet renews its own certificate while it runs.
func (r *review) kubeletCertProblem(n *node) string {
	if r.API.CA == "" {
		return ""
	}
	return host.LeafCertificate{
		CertPath: kubeletCertPath,
		KeyPath:  kubeletCertPath,
		Request:  kubeletRequest(n),
	}.Problem(
		n.Snapshot,
		r.API.CA,
		r.At,
		0,
	)
}

// compareKubelet adds the kubelet's certificate, and holds its version against the API servers' real ones.
func (r *review) compareKubelet(n *node, running compat.Version) host.Repair {
	spec := r.spec
	if r.skew(spec.Version) != nil {
		spec.Version = running
		if running.IsZero() || r.skew(running) != nil {
			spec.Version, _ = r.serverVersions()
		}
	}
	n.version = spec.Version
	repair := spec.kubelet(r.cluster, n.Spec, n.Snapshot).Compare(n.Snapshot)
	for i, problem := range repair.Problems {
		if violation := r.skew(problem.InstalledVersion); violation != nil {
			repair.Problems[i].Text = violation.Rule + "; want " + spec.Version.Tag()
		}
	}
	if problem := r.kubeletCertProblem(n); problem != "" {
		repair.Add(problem, "")
		repair.Restart = !repair.Start
	}
	return repair
}

// serverVersions falls back on the manifests while no API server answers: those are what will start.
func (r *review) serverVersions() (oldest, newest compat.Version) {
	if oldest, newest = r.API.versions(); !oldest.IsZero() {
		return oldest, newest
	}
	var written []compat.Version
	for _, n := range r.where((*node).stays) {
		if version := APIServer.version(n.Snapshot); !version.IsZero() {
			written = append(written, version)
		}
	}
	if written == nil {
		return oldest, newest
	}
	return slices.MinFunc(written, compat.Version.Compare), slices.MaxFunc(written, compat.Version.Compare)
}

func (r *review) skew(kubelet compat.Version) *compat.Violation {
	oldest, newest := r.serverVersions()
	if kubelet.IsZero() || oldest.IsZero() {
		return nil
	}
	violation, _ := errors.AsType[*compat.Violation](
		errors.Join(compat.CheckKubelet(kubelet, oldest), compat.CheckKubelet(kubelet, newest)),
	)
	return violation
}
