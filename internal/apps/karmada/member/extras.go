package member

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

// extras says which objects the member has for the sake of the hub's settings. The chart reads it as "with".
type extras struct {
	// Estimator is the estimator's role, and PullSecret the copy of the hub's image pull Secrets.
	Estimator  bool `json:"estimator"`
	PullSecret bool `json:"pullSecret"`
}

var allExtras = extras{Estimator: true, PullSecret: true}

// extras has all of them in a destroy, which must also find those of an edit that has failed.
func (m *Member) extras() extras {
	switch {
	case m.hubRef == nil:
		return extras{}
	case m.scope.Intent == access.Delete:
		return allExtras
	}
	return extras{
		Estimator:  m.hubRef.Descheduler,
		PullSecret: m.spec.Mode != Push && m.inheritsImages() && len(m.hubRef.PullSecrets) > 0,
	}
}

func (m *Member) readPullLogins(ctx context.Context) (string, error) {
	outer, err := m.connectOuter(ctx)
	if err != nil {
		return "", err
	}
	return m.hubRef.ReadPullSecrets(ctx, outer)
}

// observeExtras looks at the estimator, and for the extras that are no longer wanted.
func (m *Member) observeExtras(ctx context.Context, o *Observed) (err error) {
	if o.estimator, err = m.observeEstimator(ctx); err != nil || m.hubRef == nil {
		return err
	}
	group := apply.Group{Subject: m.spec.Name, Name: "what it no longer needs", API: o.member.API}
	if group.Wanted, err = m.extrasBeyondWanted(ctx, allExtras); err != nil {
		return err
	}
	o.unusedExtras, err = apply.ObserveRemoval(ctx, group)
	return err
}

// extrasBeyondWanted returns the objects that the member would have with those extras, and does not have with its own.
func (m *Member) extrasBeyondWanted(ctx context.Context, more extras) (beyond []*unstructured.Unstructured, err error) {
	for _, part := range []string{accountsPart, credentialsPart} {
		wanted, wantedErr := m.render(ctx, part, Observed{}, tokens{}, m.extras())
		objects, err := m.render(ctx, part, Observed{}, tokens{}, more)
		if err := cmp.Or(wantedErr, err); err != nil {
			return nil, err
		}
		for _, object := range objects {
			isSame := func(other *unstructured.Unstructured) bool { return kube.Title(other) == kube.Title(object) }
			if !slices.ContainsFunc(wanted, isSame) {
				beyond = append(beyond, object)
			}
		}
	}
	return beyond, nil
}

// extrasImpact is what a change does to the estimator, and which extras it deletes.
func (m *Member) extrasImpact(
	ctx context.Context, before *Member, baseline json.RawMessage,
) (impacts []converge.Impact, known bool) {
	impacts, known = m.estimator("").ImpactSince(ctx, before.estimator(""), baseline)
	unused, err := m.extrasBeyondWanted(ctx, before.extras())
	for _, object := range unused {
		impacts = append(impacts, converge.Impact{Kind: converge.Delete, Object: kube.Title(object)})
	}
	return impacts, known && err == nil
}
