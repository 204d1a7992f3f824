package hub

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// formerCAsKey, in the Secret of the CAs, holds the first one as it was before each renewal. Snapshots are known by it.
const formerCAsKey = "former-ca.crt"

// planRenewal gives each CA that is near its end ten more years, with the same key.
// All that it has signed stays valid, so members and kubeconfigs work on. The user's own CA is theirs to renew.
func planRenewal(in input) (plan converge.Plan) {
	h := in.hub
	var due []string
	for _, name := range authorityNames {
		cert := in.secrets.authority(name).Cert
		end, isEnding := pki.IsDueForRenewal(cert, in.at)
		isUsers := name == "ca" && h.spec.CA.Cert != "" || !pki.IsSignedBy(cert, cert)
		if isEnding && !isUsers {
			due = append(due, name)
			plan.Report(h.authoritiesSubject().Drift(app.FindingExpiring, fmt.Sprintf("its %s ends on %s", name, end)))
		}
	}
	if due == nil {
		return plan
	}
	renew := func(ctx context.Context) error { return in.renewAuthorities(ctx, due) }
	plan.Then(h.subject.Step(StepRenewCAs, "renew the CAs", renew))
	for _, certificate := range h.spec.certificates(in.secrets) {
		plan.Expect(in.issueImpact(certificate.Secret)...)
	}
	return plan
}

func (in input) renewAuthorities(ctx context.Context, names []string) error {
	live := in.secrets[karmada.AuthoritiesSecret]
	secret := live.DeepCopy()
	for _, name := range names {
		former := in.secrets.authority(name)
		renewed, err := former.Renew(time.Now())
		if err != nil {
			return err
		}
		secret.Data[name+".crt"] = []byte(renewed.Cert)
		if name == "ca" {
			secret.Data[formerCAsKey] = append(secret.Data[formerCAsKey], former.Cert...)
		}
	}
	_, err := in.Client.CoreV1().Secrets(secret.Namespace).Update(ctx, secret, metav1.UpdateOptions{})
	return err
}
