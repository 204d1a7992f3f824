package apply

import (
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
	case d.rolls():
		return []converge.Impact{{Kind: converge.Roll, Object: title}, {Kind: converge.Update, Object: title}}
	}
	return []converge.Impact{{Kind: converge.Update, Object: title}}
}

// rolls reports whether the changes make a workload's controller replace its pods.
func (d Difference) rolls() bool {
	isWorkload := kube.Is(d.Live, "apps", "Deployment") || kube.Is(d.Live, "apps", "StatefulSet") ||
		kube.Is(d.Live, "apps", "DaemonSet")
	strategy, _, _ := unstructured.NestedString(d.Wanted.Object, "spec", "updateStrategy", "type")
	return isWorkload && strategy != "OnDelete" && d.Touches("spec.template")
}
