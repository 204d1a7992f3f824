package cluster

// Ports on a cluster's hosts.
const (
	APIPort = 6443
	// BalancerPort is HAProxy's, on each node's loopback.
	BalancerPort          = 6444
	KubeletHealthPort     = 10248
	KubeletPort           = 10250
	ControllerManagerPort = 10257
	SchedulerPort         = 10259
)

// The systemd units of a node.
const (
	ContainerdUnit = "containerd"
	BalancerUnit   = "slipway-haproxy"
	KubeletUnit    = "kubelet"
)

// Paths on a node.
const (
	KubernetesDir         = "/etc/kubernetes"
	ManifestDir           = KubernetesDir + "/manifests"
	PKIDir                = KubernetesDir + "/pki"
	CAPath                = PKIDir + "/ca.crt"
	CAChainPath           = PKIDir + "/ca-chain.crt"
	CAKeyPath             = PKIDir + "/ca.key"
	KubeletKubeconfigPath = KubernetesDir + "/kubelet.conf"
	KubeletDir            = "/var/lib/kubelet"
	KubeletConfigPath     = KubeletDir + "/config.yaml"
	KubeletCertPath       = KubeletDir + "/pki/kubelet-client-current.pem"
	ContainerdDir         = "/var/lib/containerd"
	CNIConfigDir          = "/etc/cni/net.d"
	CRISocket             = "unix:///run/containerd/containerd.sock"
)

// FilesDir is where a component sees its files. An API server that has any may also write logs to LogsDir.
const (
	FilesDir = KubernetesDir + "/files"
	LogsDir  = "/var/log/kubernetes"
)
