package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const managedByLabel = "app.kubernetes.io/managed-by"

func refuse(object *unstructured.Unstructured, next, format string, args ...any) converge.Finding {
	return converge.Finding{
		Subject:  kube.Title(object),
		Severity: converge.Refusal,
		Text:     fmt.Sprintf(format, args...),
		Next:     next,
	}
}

// check gives every reason for which the candidate could not work.
func (r *Release) check(c *Candidate) []converge.Finding {
	var findings []converge.Finding
	whole := func(kind converge.Severity, next, format string, args ...any) {
		findings = append(
			findings,
			converge.Finding{Subject: r.Title(), Severity: kind, Text: fmt.Sprintf(format, args...), Next: next},
		)
	}
	if wanted := c.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, c.Catalog.GitVersion) {
		whole(
			converge.Refusal,
			"take another version of the chart, or upgrade the cluster",
			"the chart needs Kubernetes %s, and this cluster is %s",
			wanted,
			c.Catalog.GitVersion,
		)
	}
	if c.Unrendered != "" {
		whole(converge.Refusal, "correct the values, or the chart", "the chart does not render: %s", c.Unrendered)
		return findings
	}
	if c.RecordSize > corev1.MaxSecretSize {
		whole(
			converge.Refusal,
			"make the values or the chart smaller; .helmignore leaves files out, and "+crds.Kind+" can take its CRDs",
			"Helm's record of it would take %d KiB, compressed, and a Secret holds at most 1 MiB",
			c.RecordSize>>10,
		)
	}
	if c.NoNamespace && !r.CreateNamespace {
		whole(
			converge.Refusal,
			"make it, or set create_namespace = true",
			"the namespace %s does not exist",
			r.Namespace,
		)
	}
	for _, object := range c.all() {
		if !c.Catalog.Serves(object) {
			why, next := c.Catalog.Unserved(object)
			findings = append(findings, refuse(object, next, "%s", why))
		}
	}
	findings = append(findings, r.checkOwners(c)...)
	for _, definition := range crds.Among(c.Bundled) {
		if live := c.Existing[kube.Title(definition)]; !r.mayUpdate(c, live) && r.holder(live) == unclaimed {
			whole(
				converge.Warning,
				"manage it with "+crds.Kind,
				"%s has come from elsewhere, and is left as it is",
				kube.Title(definition),
			)
		}
	}
	for _, definition := range r.definitions(c) {
		findings = append(findings, crds.CheckStored(definition, c.Existing[kube.Title(definition)])...)
	}
	for name, check := range map[string]func(*Candidate) []converge.Finding{
		nodePortCheck: checkNodePorts, storageCheck: checkStorage, hostPortCheck: checkHostPorts,
	} {
		switch {
		case c.Catalog.IsKarmada() && name != nodePortCheck:
			// Its nodes and storage are those of its members.
		case slices.Contains(c.Forbidden, name):
			whole(
				converge.Warning,
				"",
				"the check of %s was left out, since it needs the right to list them in the whole cluster",
				name,
			)
		default:
			findings = append(findings, check(c)...)
		}
	}
	return findings
}

// stamp adds the marks by which Helm knows an object as this release's.
func (r *Release) stamp(object *unstructured.Unstructured) *unstructured.Unstructured {
	with := func(base, more map[string]string) map[string]string {
		all := map[string]string{}
		maps.Copy(all, base)
		maps.Copy(all, more)
		return all
	}
	object.Object = kube.Declared(object).Object
	object.SetLabels(with(object.GetLabels(), map[string]string{managedByLabel: "Helm"}))
	object.SetAnnotations(
		with(
			object.GetAnnotations(),
			map[string]string{kube.ReleaseNameNote: r.Name, kube.ReleaseNamespaceNote: r.Namespace},
		),
	)
	return object
}

// holder names the owner of a live object, or is empty if that is this release.
func (r *Release) holder(live *unstructured.Unstructured) string {
	notes := live.GetAnnotations()
	switch release := notes[kube.ReleaseNamespaceNote] + "/" + notes[kube.ReleaseNameNote]; {
	case release == r.Title():
		return ""
	case release != "/":
		return "the Helm release " + release
	case live.GetLabels()[access.OwnerLabel] != "":
		return "a " + crds.Kind
	}
	return unclaimed
}

const unclaimed = "someone else"

func (r *Release) checkOwners(c *Candidate) (refusals []converge.Finding) {
	for _, object := range c.Objects {
		live := c.Existing[kube.Title(object)]
		if live == nil || r.holder(live) == "" {
			continue
		}
		// Someone may have replaced one of the release's own objects by hand, and so lost its marks.
		had := slices.ContainsFunc(
			c.Previous,
			func(previous *unstructured.Unstructured) bool { return kube.Title(previous) == kube.Title(object) },
		)
		if !had || r.holder(live) != unclaimed {
			refusals = append(
				refusals,
				refuse(
					object,
					"remove it, or have the chart leave it out or name it otherwise",
					"exists already, and belongs to %s",
					r.holder(live),
				),
			)
		}
	}
	return refusals
}

// bundledNote names the release from whose crds folder a CRD has come.
const bundledNote = "slipway/bundled-by"

func (r *Release) markBundled(definition *unstructured.Unstructured) *unstructured.Unstructured {
	return kube.WithAnnotation(definition, bundledNote, r.Title())
}

// mayUpdate is false for a CRD of a crds folder that someone else has made, perhaps in a newer version.
func (r *Release) mayUpdate(c *Candidate, live *unstructured.Unstructured) bool {
	if live == nil || r.holder(live) == "" {
		return true
	}
	if by := live.GetAnnotations()[bundledNote]; by != "" || r.holder(live) != unclaimed {
		return by == r.Title() && r.holder(live) == unclaimed
	}
	// An imported release has had Helm itself make it.
	return c.Previous != nil &&
		slices.ContainsFunc(
			live.GetManagedFields(),
			func(entry metav1.ManagedFieldsEntry) bool { return strings.Contains(entry.Manager, "helm") },
		)
}

// definitions returns the CRDs to install before Helm runs.
func (r *Release) definitions(c *Candidate) []*unstructured.Unstructured {
	var due []*unstructured.Unstructured
	for _, definition := range crds.Among(c.Bundled) {
		if r.mayUpdate(c, c.Existing[kube.Title(definition)]) {
			due = append(due, r.markBundled(definition))
		}
	}
	for _, definition := range crds.Among(c.Objects) {
		due = append(due, r.stamp(definition.DeepCopy()))
	}
	return due
}
