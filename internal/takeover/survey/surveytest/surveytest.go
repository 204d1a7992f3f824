// Package surveytest has a simulated observation of a healthy kubeadm cluster, which tests then change.
// It has the servers h1 to h3, with etcd in static pods, and the worker h4.
package surveytest

import (
	"fmt"
	"net/netip"
	"path"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/takeover/survey"
)

// The cluster's versions.
var (
	Kubernetes = compat.MustParse("1.34.3")
	Etcd       = compat.MustParse("3.6.17")
	Components = compat.DefaultComponents(Kubernetes)
)

// EtcdCAKeyPath is where its servers have that key.
const EtcdCAKeyPath = cluster.PKIDir + "/etcd/ca.key"

// ContainerdConfig is what each host's containerd says of its settings. More can be appended.
const ContainerdConfig = `[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc.options]
SystemdCgroup = true
`

// KubeletConfig is each kubelet's file. More can be appended.
const KubeletConfig = "kind: KubeletConfiguration\ncgroupDriver: systemd\nclusterDNS: [10.96.0.10]\n"

// Cluster is the observation, with the CAs that have signed its certificates.
type Cluster struct {
	*survey.Cluster
	CA, EtcdCA pki.Pair
	t          *testing.T
}

// New returns the healthy cluster.
func New(t *testing.T) Cluster {
	t.Helper()
	c := Cluster{t: t, Cluster: &survey.Cluster{
		At:         time.Now(),
		Etcd:       map[string]store.MemberStatus{},
		ConfigMaps: map[string]map[string]string{},
		DaemonSets: []appsv1.DaemonSet{
			{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "kube-proxy"}},
		},
		EndpointAddresses: []string{"192.0.2.1"},
	}}
	c.CA, c.EtcdCA = c.newCA("kubernetes"), c.newCA("etcd")
	c.API = cluster.Connection{CA: c.CA.Cert, Servers: map[string]cluster.Server{}}
	var peers []store.Peer
	for number := 1; number <= 4; number++ {
		c.addNode(fmt.Sprint("h", number), fmt.Sprint("192.0.2.", number))
	}
	for i, h := range c.Hosts[:3] {
		peers = append(peers, store.Peer{
			ID: uint64(i + 1), Name: h.Name,
			PeerURLs: []string{store.URL(h.Spec, 2380)}, ClientURLs: []string{store.URL(h.Spec, 2379)},
		})
	}
	for i, h := range c.Hosts[:3] {
		c.addServer(h)
		c.addMember(h)
		c.Etcd[h.Route()] = store.MemberStatus{Peers: peers, Leads: i == 0, HasKubernetes: true}
	}
	return c
}

// Named returns a host.
func (c Cluster) Named(name string) *survey.Host {
	for _, h := range c.Hosts {
		if h.Name == name {
			return h
		}
	}
	panic("no host " + name)
}

// Specs returns the hosts as a resource declares them.
func (c Cluster) Specs(names ...string) (specs []host.Spec) {
	for _, name := range names {
		specs = append(specs, c.Named(name).Spec)
	}
	return specs
}

// Write puts a file on a host.
func Write(h *survey.Host, name, content string) { h.Files[name] = host.NewObservedFile(content) }

// SetFlag gives one host's component a flag, in its process and in its manifest.
func SetFlag(h *survey.Host, component kubeadm.Component, name, value string) {
	h.Components[component].Flags[name] = []string{value}
	var flags []string
	for name, values := range h.Components[component].Flags {
		flags = append(flags, fmt.Sprintf("%q", "--"+name+"="+values[0]))
	}
	Write(h, component.ManifestPath(), fmt.Sprintf(`spec:
  volumes: [{name: pki, hostPath: {path: %[1]s}}, {name: own, hostPath: {path: /etc/own}}]
  containers:
  - image: registry.k8s.io/%[2]s:%[3]s
    command: [%[2]s, %[4]s]
    volumeMounts: [{name: pki, mountPath: %[1]s}, {name: own, mountPath: /own}]
`, cluster.PKIDir, component, Kubernetes.Tag(), strings.Join(flags, ", ")))
}

// SetFlags is SetFlag on every server.
func (c Cluster) SetFlags(component kubeadm.Component, name, value string) {
	for _, h := range c.Servers() {
		SetFlag(h, component, name, value)
	}
}

// Certify puts a certificate from the CA on the host, with its key beside it.
func (c Cluster) Certify(h *survey.Host, certPath string, ca pki.Pair, request pki.Request) {
	pair, err := ca.Issue(request)
	assert.NilError(c.t, err)
	Write(h, certPath, pair.Cert)
	Write(h, strings.TrimSuffix(certPath, ".crt")+".key", pair.Key)
}

func (c Cluster) newCA(name string) pki.Pair {
	ca, err := pki.NewCA(name, pki.ECDSA, c.At.AddDate(-2, 0, 0))
	assert.NilError(c.t, err)
	return ca
}

func (c Cluster) addNode(name, address string) {
	h := &survey.Host{
		Spec: host.NewSpec(name, host.Entry{"address": address}),
		Snapshot: host.Snapshot{
			Facts: host.Facts{
				Systemd: true, Machine: "x86_64", Commands: []string{"apt-get", "ip", "ss", "flock", "gzip"},
				Addresses: []host.Address{{Prefix: netip.MustParsePrefix(address + "/24")}},
			},
			Files:   map[string]host.ObservedFile{},
			Answers: map[string]host.Answer{"containerd": {OK: true, Output: ContainerdConfig}},
		},
		Kubelet:    &survey.Process{Version: Kubernetes, Flags: survey.Flags{"config": {cluster.KubeletConfigPath}}},
		Containerd: &survey.Process{Version: Components.Containerd},
		Components: map[kubeadm.Component]*survey.Process{},
		Runc:       Components.Runc, Crictl: Components.Crictl, RealPKIDir: cluster.PKIDir,
	}
	Write(h, cluster.CAPath, c.CA.Cert)
	Write(h, cluster.KubeletConfigPath, KubeletConfig)
	c.Hosts = append(c.Hosts, h)
	c.Nodes = append(c.Nodes, corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	})
}

func (c Cluster) addServer(h *survey.Host) {
	for _, name := range kubeadm.SharedKeyNames {
		content := c.CA.Key
		if path.Ext(name) == ".crt" {
			content = c.CA.Cert
		}
		Write(h, path.Join(cluster.PKIDir, name), content)
	}
	for _, component := range kubeadm.Components {
		h.Components[component] = &survey.Process{InPod: true, Flags: survey.Flags{}}
		SetFlag(h, component, "profiling", "false")
	}
	SetFlag(h, kubeadm.APIServer, "advertise-address", h.Address)
	SetFlag(h, kubeadm.APIServer, "etcd-cafile", kubeadm.EtcdCAPath)
	SetFlag(h, kubeadm.APIServer, "etcd-servers", "https://127.0.0.1:2379")
	SetFlag(h, kubeadm.APIServer, "service-cluster-ip-range", "10.96.0.0/12")
	SetFlag(h, kubeadm.ControllerManager, "cluster-cidr", "10.244.0.0/16")
	SetFlag(h, kubeadm.ControllerManager, "allocate-node-cidrs", "true")
	c.ServerAddresses = append(c.ServerAddresses, h.Address)
	c.API.Servers[h.Route()] = cluster.Server{Version: Kubernetes}
}

func (c Cluster) addMember(h *survey.Host) {
	const peer = cluster.PKIDir + "/etcd/peer"
	Write(h, kubeadm.EtcdCAPath, c.EtcdCA.Cert)
	Write(h, EtcdCAKeyPath, c.EtcdCA.Key)
	c.Certify(h, peer+".crt", c.EtcdCA,
		pki.Request{CommonName: h.Name, Names: []string{h.Address, "127.0.0.1"}, Server: true, Client: true})
	h.Etcd = &survey.Process{InPod: true, Version: Etcd, Env: map[string]string{}, Flags: survey.Flags{
		"data-dir":                    {"/var/lib/etcd"},
		"advertise-client-urls":       {store.URL(h.Spec, 2379)},
		"initial-advertise-peer-urls": {store.URL(h.Spec, 2380)},
		"trusted-ca-file":             {kubeadm.EtcdCAPath},
		"peer-trusted-ca-file":        {kubeadm.EtcdCAPath},
		"peer-cert-file":              {peer + ".crt"},
		"peer-key-file":               {peer + ".key"},
	}}
}
