// Package backing is what Kuboard and Karmada keep their data in: an etcd in pods, and its volumes.
package backing

import (
	"cmp"
	"embed"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
)

// Templates go into the chart of whatever uses this.
//
//go:embed all:templates
var Templates embed.FS

// DefaultImage is part of stored settings, so a change to it would restart every etcd.
const DefaultImage = "quay.io/coreos/etcd:v3.5.37"

// LayoutNote is the annotation that holds a Layout, on a Secret that is kept with the data.
const LayoutNote = "slipway/storage"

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

// Layout says where the data is. It is stored, to be compared when the data is taken on again, so its form must not change.
func (s Spec) Layout() string {
	where := "the class " + cmp.Or(s.Class, "(default)")
	if len(s.Nodes) > 0 {
		where = s.Path + " on " + strings.Join(s.Nodes, ", ")
	}
	return fmt.Sprintf("etcd_members = %d, with volumes of %s in %s", s.Members, s.Size, where)
}

// Values are what the templates read, for an etcd of the given name.
func (s Spec) Values(name string) chart.Values {
	type etcd struct {
		Name    string `json:"name"`
		Image   string `json:"image"`
		Members int64  `json:"members"`
	}
	type storage struct {
		Class   string   `json:"class"`
		Nodes   []string `json:"nodes"`
		Path    string   `json:"path"`
		Size    string   `json:"size"`
		Summary string   `json:"summary"`
	}
	return chart.ValuesOf(struct {
		Etcd    etcd    `json:"etcd"`
		Storage storage `json:"storage"`
	}{etcd{name, s.Image, int64(s.Members)}, storage{s.Class, append([]string{}, s.Nodes...), s.Path, s.Size, s.Layout()}})
}

// Check refuses nodes that do not exist, and another layout than that of data which has been kept.
func (s Spec) Check(subject string, nodes []corev1.Node, kept string) (refusals []converge.Finding) {
	refuse := func(text, next string) {
		refusals = append(
			refusals,
			converge.Finding{Subject: subject, Severity: converge.Refusal, Text: text, Next: next},
		)
	}
	for _, name := range s.Nodes {
		if !slices.ContainsFunc(
			nodes,
			func(node corev1.Node) bool { return node.Labels[corev1.LabelHostname] == name },
		) {
			refuse(
				fmt.Sprintf("local_nodes names %q, and no node has that as its %s", name, corev1.LabelHostname),
				"see kubectl get nodes",
			)
		}
	}
	if kept != "" && kept != s.Layout() {
		refuse(
			"its data is laid out as "+kept+", and not as "+s.Layout(),
			"put those settings back; to give the data up, destroy the resource, and delete its namespace, its volumes and any local folders",
		)
	}
	return refusals
}

// Farewell is the warning after a destroy.
func Farewell(subject, kind string) converge.Finding {
	return converge.Finding{
		Subject:  subject,
		Severity: converge.Warning,
		Text:     "its volumes and its Secret are kept, and a new " + kind + " in their place takes them on",
		Next:     "to give the data up, delete the namespace, its volumes and any local folders",
	}
}
