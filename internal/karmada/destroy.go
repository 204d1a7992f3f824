package karmada

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	helm "helm.sh/helm/v3/pkg/release"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/backing"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// destroy plans to uninstall the releases, last first, and then to delete the certificates.
// It keeps the CAs, which belong with the data.
func (h *Hub) destroy(
	ctx context.Context, outer access.Session, releases converge.Parts, histories map[string]release.History,
) (converge.Parts, error) {
	var parts converge.Parts
	// Members can be listed only until the aggregated API server goes. A destroy that got so far has passed this check.
	if isServing(histories[aggregated]) || isServing(histories[controllers.name]) {
		parts.Report(h.checkNoMembers(ctx, h.innerSite().Open(ctx))...)
	}
	slices.Reverse(releases)
	parts = append(parts, releases...)
	var names []string
	for _, l := range h.spec.leaves(nil) {
		names = append(names, l.secret)
	}
	certificates, err := secretGroup(outer, h.title(), "its certificates", h.spec.Namespace, names...).Remove(ctx)
	certificates.Report(backing.Farewell(h.title(), Kind))
	parts.Add(certificates)
	return parts, err
}

func isServing(history release.History) bool {
	return history.Installed() && history.Last().Info.Status != helm.StatusUninstalling
}

// checkNoMembers refuses a destroy while Karmada has members, or cannot say whether it has.
func (h *Hub) checkNoMembers(ctx context.Context, inner access.Session) []converge.Finding {
	finding := converge.Finding{Subject: h.title(), Severity: converge.Refusal}
	members, err := memberNames(ctx, inner)
	switch {
	case err != nil:
		finding.Text = "cannot tell whether it has members: " + err.Error()
		finding.Next = "repair it with an apply"
	case members != nil:
		finding.Text = "still has the members " + strings.Join(members, ", ")
		finding.Next = "remove them first"
	default:
		return nil
	}
	finding.Next += fmt.Sprintf("; or, to leave them without it, add %q to the provider's abandon_members", h.title())
	if h.spec.Abandoned {
		finding.Severity = converge.Warning
		finding.Next = ""
	}
	return []converge.Finding{finding}
}

func memberNames(ctx context.Context, inner access.Session) ([]string, error) {
	if inner.Problem != "" {
		return nil, errors.New(inner.Problem)
	}
	// An etcd that has lost its data has neither members nor the API that lists them.
	base, err := release.ReadHistory(inner.Client, systemNamespace, inside.name)
	if err == nil && !base.Installed() && !inner.Catalog.IsKarmada() {
		return nil, nil
	}
	if !inner.Catalog.Serves(kube.Named(kube.KarmadaCluster, "", "")) {
		return nil, errors.New(aggregated + " does not answer")
	}
	clusters, err := inner.Client.All(ctx, inner.Catalog, kube.KarmadaCluster, "")
	if err != nil {
		return nil, errors.New(steadyCause(err))
	}
	var names []string
	for _, object := range clusters {
		names = append(names, object.GetName())
	}
	return names, nil
}
