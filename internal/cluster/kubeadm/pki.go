// Package kubeadm knows kubeadm's configuration, its phases, and the files that they make. It does no I/O.
package kubeadm

import (
	"path"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/encryption"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Credentials of a control-plane node.
const (
	AdminKubeconfigPath = cluster.KubernetesDir + "/admin.conf"
	EtcdCAPath          = cluster.PKIDir + "/etcd/ca.crt"
	// SignerPath holds the CA that signs, while ca.crt has two. The controller manager refuses to sign from those.
	SignerPath = cluster.PKIDir + "/ca-signer.crt"
)

// SharedKeyNames are the files in cluster.PKIDir that every control-plane node shares, and that etcd keeps.
var SharedKeyNames = []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.pub", "sa.key"}

// The certificates of an API server.
var (
	ServingCert       = leaf("apiserver", pki.Request{CommonName: "kube-apiserver", Server: true})
	EtcdClientCert    = leaf("apiserver-etcd-client", clientRequest("kube-apiserver-etcd-client"))
	KubeletClientCert = leaf("apiserver-kubelet-client", clientRequest("kube-apiserver-kubelet-client"))
	FrontProxyCert    = leaf("front-proxy-client", clientRequest("front-proxy-client"))
)

func clientRequest(name string) pki.Request { return pki.Request{CommonName: name, Client: true} }

func leaf(name string, request pki.Request) host.LeafCertificate {
	return host.LeafCertificate{
		CertPath: path.Join(cluster.PKIDir, name+".crt"),
		KeyPath:  path.Join(cluster.PKIDir, name+".key"),
		Request:  request,
	}
}

// Kubeconfig is one that kubeadm makes, in the phase of the same name.
type Kubeconfig struct{ Name, User string }

// Kubeconfigs are those of a control-plane node, but for the kubelet's.
var Kubeconfigs = []Kubeconfig{
	{"admin", "kubernetes-admin"},
	{"controller-manager", "system:kube-controller-manager"},
	{"scheduler", "system:kube-scheduler"},
}

// KubeconfigPath is where the named kubeconfig is.
func KubeconfigPath(name string) string { return path.Join(cluster.KubernetesDir, name+".conf") }

// CredentialPaths lists every certificate, key and kubeconfig of a control-plane node but the kubelet's.
func CredentialPaths() []string {
	paths := []string{EtcdCAPath, SignerPath, cluster.CAChainPath, encryption.KeysPath}
	for _, name := range SharedKeyNames {
		paths = append(paths, path.Join(cluster.PKIDir, name))
	}
	for _, leaf := range []host.LeafCertificate{EtcdClientCert, ServingCert, KubeletClientCert, FrontProxyCert} {
		paths = append(paths, leaf.CertPath, leaf.KeyPath)
	}
	for _, kubeconfig := range Kubeconfigs {
		paths = append(paths, KubeconfigPath(kubeconfig.Name))
	}
	return paths
}

var sharedKeysRead = map[Component][]string{
	APIServer:         {"ca.crt", "etcd/ca.crt", "front-proxy-ca.crt", "sa.key", "sa.pub"},
	ControllerManager: {"ca.crt", "ca.key", "front-proxy-ca.crt", "sa.key"},
}

// ReadsSharedKey reports whether the file is one of the cluster's keys or CAs that the component loads.
func (c Component) ReadsSharedKey(file string) bool {
	return slices.Contains(sharedKeysRead[c], strings.TrimPrefix(file, cluster.PKIDir+"/"))
}

// RepairNotePath holds the time of the last repair of a key that the component reads. Most hosts have no such file.
func (c Component) RepairNotePath() string {
	return path.Join("/var/lib/slipway/keys-repaired", string(c))
}
