package cluster

// Change says what an edit of a control plane's or a pool's configuration asks of an apply.
type Change struct {
	// HostConfigChanged and ClusterConfigChanged are as in inventory.Inventory.
	HostConfigChanged, ClusterConfigChanged bool
	// Upgrading is set for a new minor version.
	Upgrading bool
	// Refusals say why the edit cannot be applied.
	Refusals []Refusal
}

// Refusal is a fault that the configuration alone shows.
type Refusal struct {
	// Attribute is empty when the fault is in the list of hosts.
	Attribute string
	// Host is empty when the fault is not one host's.
	Host, Summary, Detail string
}
