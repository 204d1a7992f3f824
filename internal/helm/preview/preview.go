// Package preview says what becomes of a release's objects and pods when one manifest takes the place of another.
// It is pure.
package preview

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// Summary is what a comparison needs of a manifest, by the objects' titles.
// Its digests would let someone test a guess, so that of a manifest with a secret in it must not be stored.
type Summary map[string]Object

// Object sums up one object of a manifest.
type Object struct {
	// Digest covers all but the number of replicas.
	Digest string `json:"digest"`
	// Pods is the digest of a workload's pod template.
	Pods     string `json:"pods,omitempty"`
	Replicas *int64 `json:"replicas,omitempty"`
	Fate     Fate   `json:"fate,omitempty"`
}

// Fate is what becomes of an object that leaves its release.
type Fate string

// The fates.
const (
	Deleted      Fate = ""
	Kept         Fate = "kept"
	KeptWithData Fate = "kept-with-data"
)

// Summarize takes objects that are in their namespaces.
func Summarize(objects []*unstructured.Unstructured) Summary {
	summary := Summary{}
	for _, object := range objects {
		summary[kube.Title(object)] = summarize(object)
	}
	return summary
}

func summarize(object *unstructured.Unstructured) Object {
	summed, declared := Object{Fate: fateOf(object)}, kube.Declared(object)
	if spec, isMap := declared.Object["spec"].(map[string]any); isMap && apply.IsWorkload(object) {
		if replicas, set, _ := unstructured.NestedInt64(spec, "replicas"); set {
			summed.Replicas = &replicas
		}
		template, _ := spec["template"].(map[string]any)
		summed.Pods = podsDigest(template)
		spec["template"] = summed.Pods
		delete(spec, "replicas")
	}
	summed.Digest = digest(declared.Object)
	return summed
}

// podsDigest is the same for two spellings of one template, such as with `cpu: 0.5` and with `cpu: 500m`.
func podsDigest(template map[string]any) string {
	var typed corev1.PodTemplateSpec
	if runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(template, &typed, true) != nil {
		return digest(template)
	}
	return digest(typed)
}

func digest[T map[string]any | corev1.PodTemplateSpec](content T) string {
	encoded, _ := json.Marshal(content) // It was read from JSON.
	return fmt.Sprintf("%.8x", sha256.Sum256(encoded))
}

func fateOf(object *unstructured.Unstructured) Fate {
	deletion := ownership.Deletion{Live: object, Claim: ownership.Made}
	switch {
	case deletion.ReasonToKeep() == "":
		return Deleted
	case ownership.HasKeepPolicy(object) || kube.Is(object, "", "Namespace"):
		return Kept
	}
	return KeptWithData
}

// Upgrade returns what it does to write the wanted objects in place of the deployed ones.
func Upgrade(deployed Summary, wanted []*unstructured.Unstructured) (impacts []converge.Impact) {
	leaving := maps.Clone(deployed)
	for _, object := range wanted {
		title := kube.Title(object)
		delete(leaving, title)
		if was, exists := deployed[title]; exists {
			impacts = append(impacts, update(was, object, isAutoscaled(object, wanted))...)
		} else {
			impacts = append(impacts, converge.Impact{Kind: converge.Create, Object: title})
		}
	}
	return converge.MergeImpacts(impacts, Uninstall(leaving))
}

func update(was Object, object *unstructured.Unstructured, autoscaled bool) (impacts []converge.Impact) {
	is, title := summarize(object), kube.Title(object)
	from, to := *cmp.Or(was.Replicas, new(int64(1))), *cmp.Or(is.Replicas, new(int64(1)))
	if autoscaled {
		to = from
	}
	switch {
	case from != to:
		note := fmt.Sprintf("its replicas go from %d to %d", from, to)
		impacts = append(impacts, converge.Impact{Kind: converge.Update, Object: title, Note: note})
	case is.Digest != was.Digest:
		impacts = append(impacts, converge.Impact{Kind: converge.Update, Object: title})
	case isCleanedUp(object):
		return Provided("it has been cleaned up", converge.Impact{Kind: converge.Create, Object: title})
	}
	return append(impacts, apply.Rollout(object, from, to, is.Pods != was.Pods)...)
}

// isCleanedUp reports whether the object is a Job that deletes itself, and so runs again at an upgrade.
func isCleanedUp(object *unstructured.Unstructured) bool {
	_, expires, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "ttlSecondsAfterFinished")
	return expires && kube.Is(object, "batch", "Job")
}

// isAutoscaled reports whether one of the objects sets the workload's replicas, which an upgrade then leaves alone.
func isAutoscaled(workload *unstructured.Unstructured, objects []*unstructured.Unstructured) bool {
	return slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool {
		target, _, _ := unstructured.NestedStringMap(object.Object, "spec", "scaleTargetRef")
		return target["name"] == workload.GetName() && cmp.Or(target["kind"], "Deployment") == workload.GetKind() &&
			object.GetNamespace() == workload.GetNamespace()
	})
}

// Uninstall returns the deletions of objects that leave their release.
func Uninstall(leaving Summary) (impacts []converge.Impact) {
	for title, object := range leaving {
		switch deletion := (converge.Impact{Kind: converge.Delete, Object: title}); object.Fate {
		case Deleted:
			impacts = append(impacts, deletion)
		case KeptWithData:
			impacts = append(impacts, Provided("it holds no data", deletion)...)
		case Kept:
		}
	}
	return converge.MergeImpacts(impacts)
}

// Provided returns the impacts with a condition that only the apply can decide.
func Provided(condition string, impacts ...converge.Impact) []converge.Impact {
	conditional := slices.Clone(impacts)
	for i, impact := range conditional {
		conditional[i].Note = "only if " + condition
		if impact.Note != "" {
			conditional[i].Note = impact.Note + "; " + conditional[i].Note
		}
	}
	return conditional
}
