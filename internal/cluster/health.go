package cluster

// health says whether a node takes pods.
type health int

const (
	// healthUnknown counts against a disruption, and never for one.
	healthUnknown health = iota
	healthUp
	healthDown
)

func (r *review) health(n *node) health {
	switch {
	case !n.Usable:
		return healthDown
	case !r.nodesKnown():
		return healthUnknown
	case n.object == nil || r.notReady(*n.object) != "":
		return healthDown
	}
	return healthUp
}

// down reports whether the node is known to take no pods.
func (r *review) down(n *node) bool { return r.health(n) == healthDown }
