package hub

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// leftovers is what a destroy finds, besides the releases.
type leftovers struct {
	members []string
	// membersErr says why it is unknown whether there are members.
	membersErr error
}

func (h *Hub) observeLeftovers(ctx context.Context, o Observed) (found leftovers) {
	// Members can be listed only until the aggregated API server goes. A destroy that got so far has found none.
	if o.releases[aggregated.name].History.Serving() || o.releases[controllers.name].History.Serving() {
		found.members, found.membersErr = memberNames(ctx, h.innerScope().Open(ctx))
	}
	return found
}

func memberNames(ctx context.Context, inner access.Session) ([]string, error) {
	if inner.Problem != "" {
		return nil, errors.New(inner.Problem)
	}
	// An etcd that has lost its data has neither members nor the API that lists them.
	history, err := release.ReadHistory(inner.Client, karmada.SystemNamespace, base.name)
	if err == nil && !history.Installed() && !inner.Catalog.IsKarmada() {
		return nil, nil
	}
	if !inner.Catalog.Serves(kube.Named(kube.KarmadaCluster, "", "")) {
		return nil, errors.New(karmada.AggregatedAPIServer + " does not answer")
	}
	clusters, err := inner.List(ctx, kube.KarmadaCluster, "")
	if err != nil {
		return nil, errors.New(karmada.StableCause(err))
	}
	var names []string
	for _, object := range clusters {
		names = append(names, object.GetName())
	}
	return names, nil
}

// checkNoMembers refuses a destroy while Karmada has members, or cannot say whether it has.
func checkNoMembers(in input) converge.Plan {
	var text, next string
	switch found := in.leftovers; {
	case found.membersErr != nil:
		text, next = "cannot tell whether it has members: "+found.membersErr.Error(), "repair it with an apply"
	case found.members != nil:
		text, next = "still has the members "+strings.Join(found.members, ", "), "remove them first"
	default:
		return converge.Plan{}
	}
	subject := in.hub.subject
	if in.hub.spec.Abandoned {
		return converge.Report(subject.Warning(app.FindingHasMembers, text, ""))
	}
	next += fmt.Sprintf("; or, to leave them without it, add %q to the provider's abandon_members", subject.Name)
	return converge.Report(subject.Refusal(app.FindingHasMembers, text, next))
}

func removeCertificates(in input) converge.Plan {
	plan := in.unusedCertificates.Plan()
	plan.Report(etcdchart.DestroyWarning(in.hub.subject, Kind))
	return plan
}
