package host

// Role is what a host is used for. Each role of a host has one owner at a time.
type Role string

// The roles. A control plane and a node pool both need the kubelet.
const (
	RoleEtcd    Role = "etcd"
	RoleKubelet Role = "kubelet"
)

// MarkerPath is the file that records the role's owner.
func (r Role) MarkerPath() string { return "/var/lib/slipway/" + string(r) + ".json" }
