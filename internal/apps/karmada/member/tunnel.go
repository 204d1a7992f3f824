package member

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// certificateTitle names the Secret that holds proxy-agent's certificate.
const certificateTitle = "Secret " + karmada.SystemNamespace + "/" + karmada.ProxyAgent

// tunnelCertificate is what is known of proxy-agent's certificate.
type tunnelCertificate struct {
	at time.Time
	// live is nil in push mode, and empty if there is no Secret.
	live *corev1.Secret
	// wanted is read of a hub of Slipway's. WantedErr says why it could not be.
	wanted    karmada.Certificate
	wantedErr error
}

func (m *Member) observeCertificate(ctx context.Context, o Observed) (tunnelCertificate, error) {
	live, err := o.member.Client.Secret(ctx, karmada.SystemNamespace, karmada.ProxyAgent)
	c := tunnelCertificate{at: time.Now(), live: live}
	if err != nil || m.spec.Mode != Tunnel || m.hubRef == nil {
		return c, err
	}
	outer, err := m.connectOuter(ctx)
	if err == nil {
		c.wanted, err = m.hubRef.TunnelCertificate(ctx, outer, m.spec.Name)
	}
	c.wantedErr = err
	return c, nil
}

// planCertificate gives proxy-agent one from our hub's tunnel CA, or the one in the user's files.
// It revokes that of a member which has left tunnel mode.
func planCertificate(in input) (plan converge.Plan) {
	m, c, api := in.m, in.certificate, in.member.API
	replace := func(fault string, do func(context.Context) error) {
		plan.Report(m.subject.Drift(karmada.FindingCertificate, "proxy-agent's certificate "+fault))
		step := m.subject.Step(karmada.StepIssueCertificate, "give proxy-agent its certificate", do)
		written := converge.Impact{Kind: converge.Update, Object: certificateTitle}
		if c.live.Name == "" {
			written.Kind = converge.Create
		}
		plan.Then(step.WithImpact(written).WithImpact(in.agents.RollImpact(karmada.ProxyAgent)...))
	}
	switch given := m.spec.Tunnel; {
	case c.live == nil:
	case m.spec.Mode != Tunnel && c.live.Name != "":
		plan.Then(m.revokeStep())
		const name = "delete the Secret " + karmada.ProxyAgent
		plan.Then(m.subject.Step(apply.StepDelete, name, func(ctx context.Context) error {
			return deleteSecret(ctx, api, karmada.ProxyAgent)
		}).WithImpact(converge.Impact{Kind: converge.Delete, Object: certificateTitle}))
	case m.spec.Mode != Tunnel:
	case c.wantedErr != nil:
		plan.Report(m.subject.Blocking(access.FindingUnreachable, c.wantedErr.Error(), "repair Karmada first"))
	case m.hubRef != nil:
		if fault := c.wanted.Fault(c.live, c.at, m.spec.RenewBefore); fault != "" {
			replace(fault, func(ctx context.Context) error { return c.wanted.Issue(ctx, api, karmada.SystemNamespace) })
		}
	case given.CA == "":
		// The files have moved since the state was written. The plan will say so.
	default:
		if pair, ca := karmada.StoredIn(c.live); pair != given.Client || ca != given.CA {
			replace("differs from its files", func(ctx context.Context) error {
				secret := karmada.NamedSecret(karmada.SystemNamespace, karmada.ProxyAgent)
				return karmada.Store(ctx, api, secret, given.Client, given.CA)
			})
		}
	}
	return plan
}

// revokeStep does nothing for a Karmada that Slipway did not install.
func (m *Member) revokeStep() converge.Step {
	return m.subject.Step(StepRevokeTunnel, "revoke its tunnel certificate", func(ctx context.Context) error {
		if m.hubRef == nil {
			return nil
		}
		outer, err := m.connectOuter(ctx)
		if err != nil {
			return err
		}
		return m.hubRef.RevokeTunnel(ctx, outer, m.spec.Name)
	})
}

// deleteSecret deletes one of the member's credentials in karmada-system.
func deleteSecret(ctx context.Context, api kube.API, name string) error {
	live, err := api.Get(ctx, karmada.NamedSecret(karmada.SystemNamespace, name))
	if live == nil || err != nil {
		return err
	}
	return ownership.OfRegistration(live).Delete(ctx, api)
}
