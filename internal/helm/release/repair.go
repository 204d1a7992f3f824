package release

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// repair puts live objects back as the deployed revision has them. It makes no new revision, so no hook runs and nothing else restarts.
func (r *Release) repair(plan *converge.Plan, o Observed) {
	var wanted, lost []*unstructured.Unstructured
	for _, object := range o.Objects {
		wanted = append(wanted, object.Wanted)
	}
	coming := extended(o.Catalog, wanted)
	var first, mends []converge.Step
	var waiting bool
	for _, object := range o.Objects {
		mend := converge.Step{
			Subject: r.Title(),
			Name:    "repair " + kube.Title(object.Wanted),
			Do: func(ctx context.Context) error {
				return r.redact(
					despiteWebhooks(ctx, func() error { return o.Client.Mend(ctx, o.Catalog, object.Difference) }),
				)
			},
		}
		switch broken := r.judge(plan, coming, object); {
		case !broken:
			waiting = waiting || object.Unready != ""
		case object.Missing() && crds.Is(object.Wanted):
			lost = append(lost, object.Wanted)
		case kube.Is(object.Wanted, "", "Namespace"):
			first = append(first, mend)
		default:
			mends = append(mends, mend)
		}
	}
	if lost != nil {
		first = append(
			first,
			r.step("apply the CRDs", func(ctx context.Context) error { return crds.Install(ctx, o.Client, lost) }),
		)
	}
	plan.Then(first...)
	plan.Otherwise(mends...)
	if waiting {
		plan.Otherwise(r.step("wait until it is ready", func(ctx context.Context) error { return r.await(ctx, o) }))
	}
}

// judge reports what is wrong with an object, and whether writing to it would help.
func (r *Release) judge(plan *converge.Plan, coming kube.Catalog, object Object) (broken bool) {
	subject := kube.Title(object.Wanted)
	report := func(kind converge.Severity, text, next string) {
		plan.Report(converge.Finding{Subject: subject, Severity: kind, Text: text, Next: next})
	}
	if object.ReplicasUnjudged != "" {
		report(
			converge.Warning,
			"its replicas are left alone, since an autoscaler may have set them: "+object.ReplicasUnjudged,
			"check the API, and that the credentials may list autoscalers",
		)
	}
	switch {
	case !coming.Serves(object.Wanted):
		why, next := coming.Unserved(object.Wanted)
		report(converge.Unrepairable, why, next)
	case object.Unreadable != "":
		report(converge.Unrepairable, "cannot be read: "+object.Unreadable, "check the API and the credentials")
	case object.Missing() && kube.Is(object.Wanted, "batch", "Job"):
		// Finished Jobs are cleaned up, and must not run a second time.
	case object.Missing():
		plan.Drift(subject, "is missing")
		return true
	case !slices.Contains([]string{"", unclaimed}, r.holder(object.Live)):
		report(
			converge.Unrepairable,
			"now belongs to "+r.holder(object.Live),
			"have the chart leave it out, or add an ignore block",
		)
	case len(object.Changes) > 0:
		for _, line := range object.Lines() {
			plan.Drift(subject, "%s", line)
		}
		return true
	case object.Unready != "":
		plan.Drift(subject, "is not ready (%s)", object.Unready)
	case object.Unchecked != "":
		report(converge.Warning, "was not checked for drift: "+object.Unchecked, "")
	}
	return false
}
