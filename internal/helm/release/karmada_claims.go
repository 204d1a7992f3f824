package release

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ready"
)

var bindingKind = schema.GroupVersionKind{Group: "work.karmada.io", Version: "v1alpha2", Kind: "ResourceBinding"}

// resourceBinding says in which of Karmada's members an object is, and why.
type resourceBinding struct {
	Spec struct {
		Resource struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"resource"`
		// Clusters come from the object's own policy.
		Clusters []member `json:"clusters"`
		// RequiredBy holds the bindings of workloads whose policy has propagateDeps.
		RequiredBy []struct {
			Name     string   `json:"name"`
			Clusters []member `json:"clusters"`
		} `json:"requiredBy"`
	} `json:"spec"`
}

type member struct {
	Name string `json:"name"`
}

// checkDependentClaims refuses to delete a workload in Karmada that alone holds a claim in a member.
// Karmada would delete that copy, and its volume, even though the claim's template stays.
func (h *helmClient) checkDependentClaims(going []*unstructured.Unstructured) error {
	if !h.api.Catalog.IsKarmada() {
		return nil
	}
	bindingNames := map[string][]string{}
	for _, object := range going {
		if namespace := object.GetNamespace(); namespace != "" {
			bindingNames[namespace] = append(bindingNames[namespace], ready.BindingName(object))
		}
	}
	for namespace, names := range bindingNames {
		bindings, err := h.api.List(h.ctx, bindingKind, namespace)
		if err != nil {
			return fmt.Errorf("look for claims that depend on its workloads: %w", err)
		}
		for _, object := range bindings {
			binding := kube.As[resourceBinding](object.Object)
			lost := binding.membersLostWithout(names)
			if binding.Spec.Resource.Kind == "PersistentVolumeClaim" && lost != nil {
				const text = "nothing was deleted: the claim %s/%s is in %s only through propagateDeps, " +
					"so Karmada would delete it there with its workload; " +
					"give it a PropagationPolicy of its own for those members, or delete it first"
				return fmt.Errorf(text, namespace, binding.Spec.Resource.Name, strings.Join(lost, ", "))
			}
		}
	}
	return nil
}

// membersLostWithout lists the members that the object would leave once the named bindings have gone.
func (b resourceBinding) membersLostWithout(going []string) []string {
	staying := slices.Clone(b.Spec.Clusters)
	for _, dependent := range b.Spec.RequiredBy {
		if !slices.Contains(going, dependent.Name) {
			staying = append(staying, dependent.Clusters...)
		}
	}
	var lost []string
	for _, dependent := range b.Spec.RequiredBy {
		for _, cluster := range dependent.Clusters {
			if !slices.Contains(staying, cluster) && !slices.Contains(lost, cluster.Name) {
				lost = append(lost, cluster.Name)
			}
		}
	}
	return lost
}
