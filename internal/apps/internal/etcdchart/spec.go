// Package etcdchart is the part of a chart in which Kuboard and Karmada keep their data: an etcd in pods,
// and its volumes.
package etcdchart

import (
	"cmp"
	"embed"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
)

// Templates go into the chart of whatever uses this.
//
//go:embed all:templates
var Templates embed.FS

// Revision counts the changes to Templates. It adds to the revision of each chart that has them.
const Revision = 1

// The kinds of findings and steps.
const (
	FindingNoSuchNode  converge.FindingKind = "no-such-node"
	FindingOtherLayout converge.FindingKind = "other-layout"
	FindingOldData     converge.FindingKind = "old-data"
	FindingDataKept    converge.FindingKind = "data-kept"
	StepProbeFolders   converge.StepKind    = "probe-folders"
)

// DefaultImage is part of stored settings, so a change to it would restart every etcd.
const DefaultImage = "quay.io/coreos/etcd:v3.5.37"

// LayoutAnnotation is the annotation that holds a Layout, on a Secret that is kept with the data.
const LayoutAnnotation = "slipway/storage"

// Spec has volumes of a class, or else folders on the given nodes, or else volumes of the default class.
type Spec struct {
	Image   string
	Members int

	Class      string
	Nodes      []string
	Path, Size string
	// ReuseData lets an installation that generates new keys start on the data of an earlier one.
	ReuseData bool
}

// Layout says where the data is.
// It is stored, to be compared when the data is taken on again, so its form must not change.
func (s Spec) Layout() string {
	where := "the class " + cmp.Or(s.Class, "(default)")
	if len(s.Nodes) > 0 {
		where = s.Path + " on " + strings.Join(s.Nodes, ", ")
	}
	return fmt.Sprintf("etcd_members = %d, with volumes of %s in %s", s.Members, s.Size, where)
}

// Values are what the templates read, for an etcd of the given name.
func (s Spec) Values(name string) chart.Values {
	nodes := append([]string{}, s.Nodes...) // None is an empty list, and not null.
	return chart.ValuesOf(chart.Values{
		"etcd": chart.Values{"name": name, "image": s.Image, "members": s.Members},
		"storage": chart.Values{
			"class":   s.Class,
			"nodes":   nodes,
			"path":    s.Path,
			"size":    s.Size,
			"summary": s.Layout(),
		},
	})
}

// Check refuses nodes that do not exist, and another layout than that of data which has been kept.
func (s Spec) Check(subject access.Subject, nodes []corev1.Node, keptLayout string) (refusals []converge.Finding) {
	for _, name := range s.Nodes {
		if indexOfNode(nodes, name) < 0 {
			text := fmt.Sprintf("local_nodes names %q, and no node has that as its %s", name, corev1.LabelHostname)
			refusals = append(refusals, subject.Refusal(FindingNoSuchNode, text, "see kubectl get nodes"))
		}
	}
	if keptLayout != "" && keptLayout != s.Layout() {
		const next = "put those settings back; to give the data up, destroy the resource, " +
			"and delete its namespace, its volumes and any local folders"
		text := "its data is laid out as " + keptLayout + ", and not as " + s.Layout()
		refusals = append(refusals, subject.Refusal(FindingOtherLayout, text, next))
	}
	return refusals
}

func indexOfNode(nodes []corev1.Node, hostname string) int {
	return slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Labels[corev1.LabelHostname] == hostname })
}

// Classify refuses more nodes than members, and any change of the layout.
func Classify(before, after Spec) []app.Refusal {
	refusal := app.Refusal{RestsOn: []string{"storage", "etcd_members"}}
	switch {
	case len(after.Nodes) > after.Members:
		refusal.Attribute = "storage.local_nodes"
		refusal.Summary = "More nodes than members"
		refusal.Detail = "With one etcd member, give one node. For more, set etcd_members = 3."
	case after.Layout() != before.Layout():
		refusal.Attribute = "storage"
		refusal.Summary = "storage and etcd_members cannot change"
		refusal.Detail = "The data is laid out as " + before.Layout() +
			". Put that back, or declare a second resource in another namespace."
	default:
		return nil
	}
	return []app.Refusal{refusal}
}

// DestroyWarning tells the user what a destroy has kept.
func DestroyWarning(subject access.Subject, kind string) converge.Finding {
	text := "its volumes and its Secret are kept, and a new " + kind + " in their place takes them on"
	const next = "to give the data up, delete the namespace, its volumes and any local folders"
	return subject.Warning(FindingDataKept, text, next)
}
