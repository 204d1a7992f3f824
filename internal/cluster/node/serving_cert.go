package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// The certificate with which a kubelet serves logs, exec and metrics, in a cluster that verifies its kubelets.
const (
	ServingCertPath = cluster.KubeletDir + "/pki/kubelet-serving.crt"
	ServingKeyPath  = cluster.KubeletDir + "/pki/kubelet-serving.key"
)

// asksForServingCert reports whether the user has told the kubelet to request one, which somebody must approve.
func (k Kubelet) asksForServingCert() bool {
	return string(k.ExtraConfig["serverTLSBootstrap"]) == "true" || k.ExtraArgs["rotate-server-certificates"] == "true"
}

// HasServingCert reports whether the user has given the kubelet a certificate of their own.
func (k Kubelet) HasServingCert() bool {
	return k.ExtraConfig["tlsCertFile"] != nil || k.ExtraArgs["tls-cert-file"] != ""
}

func (s Spec) issuesServingCerts() bool {
	return s.Cluster.VerifyKubelets && !s.Kubelet.asksForServingCert() && !s.Kubelet.HasServingCert()
}

// servingCertRequest leaves out a node's name by which clients may know the API, for which it could then pass.
func (s Spec) servingCertRequest(h host.Spec) pki.Request {
	names := s.Cluster.NodeAddresses(h)
	firstLabel, _, _ := strings.Cut(h.Name, ".")
	if firstLabel != "kubernetes" && firstLabel != "localhost" && !slices.Contains(s.Cluster.EndpointHost(), h.Name) {
		names = append(names, h.Name)
	}
	return pki.Request{
		CommonName: "system:node:" + h.Name, Groups: []string{"system:nodes"}, Names: names, Server: true,
	}
}

// servingCertProblem says why the certificate must be issued, or is empty.
func (s Spec) servingCertProblem(o Observed) string {
	if o.CA == "" || !s.issuesServingCerts() {
		return ""
	}
	cert := s.servingCert(o)
	problem := cert.Problem(o.Snapshot, o.CA, o.Time, 0)
	if problem == "" && cert.EndsEarly(o.Snapshot, o.CA) {
		return ServingCertPath + " ends before the cluster's CA"
	}
	return problem
}

// servingCert lasts as long as the CA.
// A kubelet cannot renew it without a controller that approves the request, and it lets nobody into the API.
func (s Spec) servingCert(o Observed) host.LeafCertificate {
	return host.LeafCertificate{
		CertPath: ServingCertPath, KeyPath: ServingKeyPath, Request: s.servingCertRequest(o.Spec),
		Chain: o.Chain, LastsAsCA: true,
	}
}

// compareServingFiles keeps the key root's alone. It deletes both files once the kubelet's settings name neither.
func (s Spec) compareServingFiles(o Observed, repair *host.Repair) {
	_, exists := o.Files[ServingKeyPath]
	switch {
	case s.issuesServingCerts():
		repair.Restrict(o.Snapshot, ServingKeyPath)
	case exists && !strings.Contains(o.Files[cluster.KubeletConfigPath].Content, ServingKeyPath):
		remove := host.Call("rm", "-f", ServingCertPath, ServingKeyPath)
		repair.Add(ServingKeyPath+" is not used; want it removed", remove)
	}
}

// proveKubeletIsVerified takes the way that logs and exec take. It cannot wait for a request's approval.
func (n *Node) proveKubeletIsVerified(ctx context.Context) error {
	if spec := n.group.Spec; !spec.Cluster.VerifyKubelets || spec.Kubelet.asksForServingCert() {
		return nil
	}
	return converge.Await(ctx, time.Minute, func(ctx context.Context) error {
		if answer, err := n.client().Raw(ctx, "/api/v1/nodes/"+n.Name+"/proxy/healthz"); err != nil {
			return fmt.Errorf("the API cannot reach its kubelet, so logs and exec would fail: %s",
				cmp.Or(host.FirstLine(answer), kube.Cause(err)))
		}
		return nil
	})
}

// CheckOthersGetServingCerts is for a control plane whose API servers are about to verify kubelets.
// Logs and exec fail on a worker from then until its pool is applied, which needs all of that pool's hosts.
func CheckOthersGetServingCerts(g *Group) (plan converge.Plan) {
	for _, object := range slices.DeleteFunc(slices.Clone(g.Nodes), g.isAnnotatedAsOurs) {
		switch {
		case object.Annotations[ResourceAnnotation] == "":
			plan.Note(object.Name, converge.Warning, "give its kubelet a certificate from the cluster's CA",
				"is in no pool, so logs and exec will fail there unless its kubelet can be verified")
		case g.isOutOfService(object):
			plan.Note(object.Name, converge.Refusal, "bring it back or remove it, and then set verify_kubelets",
				"is down, so its pool could not give its kubelets the certificates that the API servers would ask for")
		}
	}
	return converge.WithKind(FindingPreflight, plan)
}

func (g *Group) isOutOfService(object corev1.Node) bool {
	return g.notReady(object) != "" || isInMaintenance(object)
}
