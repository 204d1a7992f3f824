package apply

import (
	"encoding/json"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Impact is what Repair does to the object, and to its pods.
func (d Difference) Impact() []converge.Impact {
	title := kube.Title(d.Wanted)
	switch {
	case d.Unreadable != "":
		return nil
	case d.Missing():
		return []converge.Impact{{Kind: converge.Create, Object: title}}
	case d.NeedsReplacement() && kube.RunsPods(d.Live):
		return []converge.Impact{{Kind: converge.Replace, Object: title, Note: "all of its pods stop"}}
	case d.NeedsReplacement():
		return []converge.Impact{{Kind: converge.Replace, Object: title}}
	}
	update := converge.Impact{Kind: converge.Update, Object: title}
	if !IsWorkload(d.Live) {
		return []converge.Impact{update}
	}
	repaired := d.repaired()
	return append(Rollout(repaired, replicasOf(d.Live), replicasOf(repaired), d.Touches("spec.template")), update)
}

func replicasOf(workload *unstructured.Unstructured) int64 {
	if replicas, set, _ := unstructured.NestedInt64(workload.Object, "spec", "replicas"); set {
		return replicas
	}
	return 1
}

// repaired returns the live object with the changes. Its strategy and replicas decide how the pods are replaced,
// and are not the manifest's where they are ignored or an autoscaler sets them.
func (d Difference) repaired() *unstructured.Unstructured {
	// They were read from JSON.
	live, _ := d.Live.MarshalJSON()
	changes, _ := json.Marshal(d.Changes)
	operations, err := jsonpatch.DecodePatch(changes)
	if err == nil {
		live, err = operations.Apply(live)
	}
	var repaired unstructured.Unstructured
	if err != nil || repaired.UnmarshalJSON(live) != nil {
		return d.Wanted
	}
	return &repaired
}
