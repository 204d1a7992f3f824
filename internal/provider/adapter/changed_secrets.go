package adapter

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
)

// warnOfChangedSecrets says when write-only values differ from the deployed ones while their version is the same.
// State holds nothing of them, so it asks the cluster, with the stored settings and the configuration's secrets.
func (r *managedResource[M]) warnOfChangedSecrets(
	ctx context.Context,
	request resource.ModifyPlanRequest,
	diags *diag.Diagnostics,
) {
	ctx, cancel := context.WithTimeout(ctx, ReadLimit)
	defer cancel()
	state := request.State.Raw
	op, err := r.newOperation(
		ctx,
		request.Plan.Schema.Type(),
		state,
		state,
		request.Config.Raw,
		storedSerial(ctx, request.Private),
		diags,
	)
	changed := false
	if err == nil {
		changed, err = op.SecretsChanged(ctx)
	}
	at := path.Root(r.SecretsVersionAttribute)
	if err != nil {
		diags.AddAttributeWarning(at, "Secret values were not compared", err.Error())
	}
	if changed {
		diags.AddAttributeWarning(at, fmt.Sprintf("Secret values have changed (%s %q)", r.Kind, op.inventory.Name),
			"They differ from those that are deployed, and "+r.SecretsVersionAttribute+" is the same. "+
				"Any upgrade applies them, also one in this plan. Change that number to apply them now, or put the old values back.")
	}
}
