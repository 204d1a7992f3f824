package cluster

import (
	"context"
	"fmt"
	"net"
	"path"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

const (
	adminKubeconfigPath = kubernetesDir + "/admin.conf"
	etcdCAPath          = pkiDir + "/etcd/ca.crt"
)

var (
	// secretNames are the files that every control-plane node shares, and that etcd keeps.
	secretNames = []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.pub", "sa.key"}

	etcdLeaf = leafNamed(
		"apiserver-etcd-client",
		pki.Request{CommonName: "kube-apiserver-etcd-client", Client: true},
	)
	servingLeaf       = leafNamed("apiserver", pki.Request{CommonName: "kube-apiserver", Server: true})
	kubeletClientLeaf = leafNamed(
		"apiserver-kubelet-client",
		pki.Request{CommonName: "kube-apiserver-kubelet-client", Client: true},
	)
	frontProxyLeaf = leafNamed("front-proxy-client", pki.Request{CommonName: "front-proxy-client", Client: true})

	// kubeconfigs are named as kubeadm's phases are.
	kubeconfigs = []struct{ name, user string }{
		{
			"admin",
			"kubernetes-admin",
		},
		{"controller-manager", "system:kube-controller-manager"},
		{"scheduler", "system:kube-scheduler"},
	}
)

func leafNamed(name string, request pki.Request) host.LeafCertificate {
	return host.LeafCertificate{
		CertPath: path.Join(pkiDir, name+".crt"),
		KeyPath:  path.Join(pkiDir, name+".key"),
		Request:  request,
	}
}

func kubeconfigPath(name string) string { return path.Join(kubernetesDir, name+".conf") }

// credentialPaths lists every certificate, key and kubeconfig of a control-plane node but the kubelet's.
func credentialPaths() []string {
	paths := []string{etcdCAPath}
	for _, name := range secretNames {
		paths = append(paths, path.Join(pkiDir, name))
	}
	for _, leaf := range []host.LeafCertificate{etcdLeaf, servingLeaf, kubeletClientLeaf, frontProxyLeaf} {
		paths = append(paths, leaf.CertPath, leaf.KeyPath)
	}
	for _, kubeconfig := range kubeconfigs {
		paths = append(paths, kubeconfigPath(kubeconfig.name))
	}
	return paths
}

// newSecrets uses RSA for the cluster's CA, whose signatures are then the same each time; a stable kubeconfig rests on that.
func newSecrets(now time.Time) (map[string]string, error) {
	ca, err := pki.NewCA("kubernetes", pki.RSA, now)
	if err != nil {
		return nil, err
	}
	proxy, err := pki.NewCA("front-proxy-ca", pki.ECDSA, now)
	if err != nil {
		return nil, err
	}
	key, public, err := pki.NewSigningKey()
	return map[string]string{
		"ca.crt":             ca.Cert,
		"ca.key":             ca.Key,
		"front-proxy-ca.crt": proxy.Cert,
		"front-proxy-ca.key": proxy.Key,
		"sa.pub":             public,
		"sa.key":             key,
	}, err
}

// sharedFiles leaves out ca.crt, which every node has.
func (r *planeReview) sharedFiles() []host.File {
	files := []host.File{{Path: etcdCAPath, Content: r.store.CA, Mode: host.Public}}
	for _, name := range secretNames[1:] {
		file := host.File{Path: path.Join(pkiDir, name), Content: r.store.Secrets[name].Reveal(), Mode: host.Public}
		if strings.HasSuffix(name, ".key") {
			file.Mode = host.Private
		}
		files = append(files, file)
	}
	return files
}

// servingNames are all the names of an API server's certificate: kubeadm's own, and the extra ones.
func (s ControlPlaneSpec) servingNames(node host.Spec) []string {
	names := append(s.extraNames(node), node.InternalAddress, node.Name, s.Cluster.serviceAddress(1),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc."+s.Cluster.DNSDomain)
	if name, _, err := net.SplitHostPort(s.Cluster.Endpoint); err == nil {
		names = append(names, name)
	}
	return names
}

// renewal is what one node's certificates and kubeconfigs need.
type renewal struct {
	problems []string
	// faulty files are taken away, since kubeadm makes only what is missing.
	faulty []string
	phases [][]string
	etcd   bool
}

// compareCredentials adds wrong modes to the repair, and returns what must be issued again.
func (r *planeReview) compareCredentials(n *node, repair *host.Repair) renewal {
	var due renewal
	serving := servingLeaf
	serving.Request.Names = r.plane.servingNames(n.Spec)
	serving.Request.OnlyNames = true
	for _, signed := range []struct {
		host.LeafCertificate
		ca string
	}{
		{serving, r.API.CA}, {kubeletClientLeaf, r.API.CA}, {frontProxyLeaf, r.store.Secrets["front-proxy-ca.crt"].Content}, {etcdLeaf, r.store.CA},
	} {
		problem := signed.Problem(n.Snapshot, signed.ca, r.At, r.plane.RenewBefore)
		switch {
		case problem == "":
			repair.Restrict(n.Snapshot, signed.KeyPath)
			continue
		case signed.CertPath == etcdLeaf.CertPath:
			due.etcd = true
		default:
			due.faulty = append(due.faulty, signed.CertPath, signed.KeyPath)
			due.phases = append(due.phases, []string{"certs", strings.TrimSuffix(path.Base(signed.CertPath), ".crt")})
		}
		due.problems = append(due.problems, problem)
	}
	for _, kubeconfig := range kubeconfigs {
		file, server := kubeconfigPath(kubeconfig.name), n.At(apiPort)
		if file == adminKubeconfigPath && r.cluster.Endpoint != "" {
			server = r.cluster.Endpoint
		}
		if problem := r.kubeconfigProblem(n, file, kubeconfig.user, "https://"+server); problem != "" {
			due.problems, due.faulty = append(due.problems, file+problem), append(due.faulty, file)
			due.phases = append(due.phases, []string{"kubeconfig", kubeconfig.name})
		} else {
			repair.Restrict(n.Snapshot, file)
		}
	}
	return due
}

// reportExpired names what can be told of the certificates without the CAs in etcd.
func (r *planeReview) reportExpired() {
	for _, n := range r.where(func(n *node) bool { return n.stays() && r.owns(n) }) {
		for _, file := range credentialPaths() {
			if cert, err := pki.ParseCert(n.Files[file].Content); err == nil && cert.NotAfter.Before(r.At) {
				r.plan.Drift(n.Name, "%s expired on %s", file, cert.NotAfter.UTC().Format(time.DateOnly))
			}
		}
	}
}

// kubeconfigProblem continues a sentence that starts with the file's path.
func (r *planeReview) kubeconfigProblem(n *node, file, user, server string) string {
	found, exists := n.Files[file]
	if !exists {
		return " is missing"
	}
	config, err := clientcmd.Load([]byte(found.Content))
	if err != nil || config.Contexts[config.CurrentContext] == nil {
		return " is not a kubeconfig"
	}
	current := config.Contexts[config.CurrentContext]
	cluster, identity := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	switch {
	case cluster == nil || identity == nil:
		return " is not a kubeconfig"
	case cluster.Server != server:
		return fmt.Sprintf(" names another server; want %s", server)
	case pki.Fingerprint(string(cluster.CertificateAuthorityData)) != pki.Fingerprint(r.API.CA):
		return " trusts another CA; want the cluster's"
	}
	want := pki.Request{CommonName: user, Client: true, NotAfter: host.RenewalLine(r.API.CA, r.At, r.plane.RenewBefore)}
	if problem := pki.Check(
		string(identity.ClientCertificateData),
		string(identity.ClientKeyData),
		r.API.CA,
		want,
		r.At,
	); problem != "" {
		return ": its certificate " + problem
	}
	return ""
}

func (r *planeReview) renewStep(n *node, due renewal) converge.Step {
	return converge.Step{Subject: n.Name, Name: "issue certificates", Do: func(ctx context.Context) error {
		script := host.Call(append([]string{"rm", "-f"}, due.faulty...)...)
		if due.etcd {
			install, err := etcdLeaf.Issue(r.store.Authority())
			if err != nil {
				return err
			}
			script += install
		}
		if _, err := n.host.Change(ctx, script); err != nil {
			return err
		}
		return runKubeadm(ctx, n, "certs", r.plane.localConfig(n.Spec), due.phases...)
	}}
}
