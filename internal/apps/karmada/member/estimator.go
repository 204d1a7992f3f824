package member

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
)

// estimatorRevision counts the changes to the estimator's part of the chart.
const estimatorRevision = 1

// estimator is the release that the descheduler needs for this member, in the cluster that the hub runs in.
// Certificates is a digest of those that it loads, which the hub issues.
func (m *Member) estimator(certificates string) release.Optional {
	hub := m.hubRef
	if hub == nil {
		return release.Optional{}
	}
	values := chart.ValuesOf(chart.Values{
		"part": "estimator", "name": m.spec.Name, "service": karmada.EstimatorPrefix + "-" + m.spec.Name,
		"image":       karmada.Image(hub.Mirror, karmada.Estimator, hub.Version, compat.Version{}),
		"pullSecrets": append([]string{}, hub.PullSecrets...), "certificates": certificates,
	})
	// Helm allows 53 characters, and a member's name may have 48.
	name := "est-" + m.spec.Name
	return release.Optional{Wanted: hub.Descheduler, Spec: release.Spec{
		Name: name, Namespace: hub.Namespace, Origin: Kind, Values: values,
		Chart: embeddedChart, ChartRevision: estimatorRevision,
		Wait: true, WaitLimit: m.spec.WaitLimit, MaxHistory: 5,
	}}
}

// observeEstimator gives nothing for a destroy that cannot reach the hub's cluster, which reportUncleaned covers.
func (m *Member) observeEstimator(ctx context.Context) (release.Component, error) {
	if m.hubRef == nil {
		return release.Component{}, nil
	}
	scope := access.Scope{
		Target:    m.hub.Outer(),
		Connector: m.hub.Connector,
		Owner:     m.scope.Owner,
		Intent:    m.scope.Intent,
	}
	session := scope.Open(ctx)
	if session.Problem != "" && m.scope.Intent == access.Delete {
		return release.Component{}, nil
	}
	var certificates []string
	if session.Problem == "" && m.hubRef.Descheduler {
		for _, name := range []string{karmada.Estimator, karmada.EstimatorLogin} {
			secret, err := session.Client.Secret(ctx, m.hubRef.Namespace, name)
			if err != nil {
				return release.Component{}, fmt.Errorf("read the estimators' certificates: %w", err)
			}
			certificates = append(certificates, string(secret.Data[corev1.TLSCertKey]))
		}
	}
	return m.releases.ObserveOptional(ctx, scope, session, m.estimator(chart.Digest(certificates...)))
}
