package kubeadm

import (
	"encoding/json"
)

// The parts of kubeadm's API that Slipway sets.

type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

type initConfiguration struct {
	typeMeta
	BootstrapTokens  []bootstrapToken `json:"bootstrapTokens"`
	LocalAPIEndpoint struct {
		AdvertiseAddress string `json:"advertiseAddress"`
	} `json:"localAPIEndpoint"`
	NodeRegistration struct {
		Name      string `json:"name"`
		CRISocket string `json:"criSocket"`
	} `json:"nodeRegistration"`
}

type bootstrapToken struct {
	TTL string `json:"ttl"`
}

type clusterConfiguration struct {
	typeMeta
	ClusterName          string `json:"clusterName"`
	KubernetesVersion    string `json:"kubernetesVersion"`
	ControlPlaneEndpoint string `json:"controlPlaneEndpoint,omitempty"`
	ImageRepository      string `json:"imageRepository"`
	DNS                  struct {
		ImageRepository string `json:"imageRepository,omitempty"`
	} `json:"dns"`
	Networking struct {
		PodSubnet     string `json:"podSubnet"`
		ServiceSubnet string `json:"serviceSubnet"`
		DNSDomain     string `json:"dnsDomain"`
	} `json:"networking"`
	Etcd struct {
		External struct {
			Endpoints []string `json:"endpoints"`
			CAFile    string   `json:"caFile"`
			CertFile  string   `json:"certFile"`
			KeyFile   string   `json:"keyFile"`
		} `json:"external"`
	} `json:"etcd"`
	APIServer         componentConfiguration `json:"apiServer"`
	ControllerManager componentConfiguration `json:"controllerManager"`
	Scheduler         componentConfiguration `json:"scheduler"`
}

type componentConfiguration struct {
	// ExtraArgs is a map in v1beta3, and a list in v1beta4.
	ExtraArgs json.RawMessage `json:"extraArgs,omitempty"`
	CertSANs  []string        `json:"certSANs,omitempty"`
	Volumes   []hostPathMount `json:"extraVolumes,omitempty"`
}

type namedArg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type hostPathMount struct {
	Name      string `json:"name"`
	HostPath  string `json:"hostPath"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly"`
	PathType  string `json:"pathType"`
}

type proxyConfiguration struct {
	typeMeta
	Mode      string `json:"mode"`
	Conntrack struct {
		MaxPerCore *int `json:"maxPerCore,omitempty"`
	} `json:"conntrack"`
}
