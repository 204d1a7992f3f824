package adapter

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// preflight looks at the hosts or the cluster during a plan, only to warn of what the apply would refuse or replace.
func (r *managedResource[M]) preflight(ctx context.Context, t transition, diags *diag.Diagnostics) outcome {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	var plan outcome
	op, err := r.newOperation(ctx, t, diags)
	if err == nil {
		plan, err = op.plan(ctx)
	}
	if err != nil {
		diags.AddWarning("Could not look ahead", err.Error())
	}
	op.warn(diags, "Apply will refuse, unless this has changed by then", plan.WithSeverity(converge.Refusal))
	op.warn(diags, NoteTitle, plan.WithSeverity(converge.Warning))
	return plan
}

// warnOfChangedSecrets says when write-only values differ from the deployed ones while their version is the same.
// State holds nothing of them, so it asks the cluster, with the stored settings and the configuration's secrets.
func (r *managedResource[M]) warnOfChangedSecrets(ctx context.Context, t transition, diags *diag.Diagnostics) {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	t.to = t.from
	changed := false
	op, err := r.newOperation(ctx, t, diags)
	if err == nil {
		changed, err = op.SecretsChanged(ctx)
	}
	at := path.Root(r.SecretsVersionAttribute)
	if err != nil {
		diags.AddAttributeWarning(at, "Secret values were not compared", err.Error())
	}
	if changed {
		diags.AddAttributeWarning(at, "Secret values have changed ("+op.title()+")",
			"They differ from those that are deployed, and "+r.SecretsVersionAttribute+" is the same. "+
				"Any upgrade applies them, also one in this plan. "+
				"Change that number to apply them now, or put the old values back.")
	}
}
