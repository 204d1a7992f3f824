package network

import (
	"slices"
	"strings"
)

// EgressAnnotation is on a Node, and lists the ways out of the cluster that its pods had at its first proof.
// Only the loss of one of these is drift, since some clusters have none on purpose.
const EgressAnnotation = "slipway/egress"

// The words of EgressAnnotation.
const (
	nameServerWord   = "name-server"
	defaultRouteWord = "default-route"
	noEgressWord     = "none"
)

// Egress is how a node's pods get out of the cluster.
type Egress struct {
	// NameServer is set when a pod gets an answer from one of the host's own name servers.
	// That is the one address outside of the cluster which Slipway knows, and may send to.
	NameServer bool
	// DefaultRoute is set when the host has one.
	DefaultRoute bool
}

// RecordedEgress reads EgressAnnotation. It returns nil if that is not set.
func RecordedEgress(annotations map[string]string) *Egress {
	words := strings.Fields(annotations[EgressAnnotation])
	if len(words) == 0 {
		return nil
	}
	return &Egress{
		NameServer:   slices.Contains(words, nameServerWord),
		DefaultRoute: slices.Contains(words, defaultRouteWord),
	}
}

// String is the value for EgressAnnotation.
func (e Egress) String() string {
	switch {
	case e.NameServer && e.DefaultRoute:
		return nameServerWord + " " + defaultRouteWord
	case e.NameServer:
		return nameServerWord
	case e.DefaultRoute:
		return defaultRouteWord
	}
	return noEgressWord
}
