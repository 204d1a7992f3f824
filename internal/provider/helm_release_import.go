package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/release"
)

var releaseImportID = regexp.MustCompile(`^([^/@]+)/([^/@]+)@(?:kubeconfig:([^#]+)(?:#(.+))?|(.+))$`)

// importRelease leaves chart and values unset: Helm does not record where a chart came from, and cannot tell which values are secret.
func importRelease(ctx context.Context, s *session, id string, state *tfsdk.State, diags *diag.Diagnostics) {
	const failed = "Cannot import " + release.Kind
	parts := releaseImportID.FindStringSubmatch(id)
	if parts == nil {
		diags.AddError(failed, "The import ID is NAMESPACE/NAME@ADDRESS, with the address of any control-plane host, "+
			"or NAMESPACE/NAME@kubeconfig:PATH, followed by #CONTEXT if the file has several.")
		return
	}
	namespace, name, kubeconfig, kubeContext, route := parts[1], parts[2], parts[3], parts[4], parts[5]
	fields := map[string]string{"kubeconfig_path": kubeconfig}
	if kubeContext != "" {
		fields["context"] = kubeContext
	}
	cluster := marshal(fields)
	if route != "" {
		cluster = refAt(ctx, s, route, diags)
	}
	if diags.HasError() {
		return
	}
	declared := host.Declaration{
		"cluster": cluster, "ref": cluster, "namespace": marshal(namespace), "name": marshal(name), "ignore": json.RawMessage("[]"),
		"create_namespace": marshal(true), "wait": marshal(true), "wait_timeout": marshal("5m"), "hooks": marshal(true),
		"skip_crds": marshal(false), "max_history": marshal(10),
	}
	err := restate(state, declared)
	if err == nil {
		target := decode[releaseModel](ctx, state.Schema.Type(), state.Raw, diags).Cluster.target()
		var uid, owner string
		uid, owner, err = findRelease(ctx, access.Site{Target: target, Fleet: s.fleet}, namespace, name)
		declared["id"], declared["owner_id"] = marshal(uid+"/"+namespace+"/"+name), marshal(cmp.Or(owner, newID()))
	}
	if err = cmp.Or(err, restate(state, declared)); err != nil {
		diags.AddError(failed, err.Error())
	}
}

func findRelease(ctx context.Context, site access.Site, namespace, name string) (uid, owner string, err error) {
	visit := site.Visit(ctx)
	if visit.Problem != "" {
		return "", "", errors.New(visit.Problem)
	}
	history, err := release.ReadHistory(visit.Client, namespace, name)
	if err == nil && !history.Installed() {
		err = fmt.Errorf("the namespace %s has no release %s", namespace, name)
	}
	return visit.UID, history.Owner(), err
}

// refAt gives the ref that an import of the control plane would have.
func refAt(ctx context.Context, s *session, route string, diags *diag.Diagnostics) json.RawMessage {
	plane := &managed[controlPlaneModel]{configured{s}, controlPlaneModel{}.Describe()}
	shape := plane.describeAll(ctx)
	state := tfsdk.State{Schema: shape, Raw: tftypes.NewValue(shape.Type().TerraformType(ctx), nil)}
	plane.importFromHost(ctx, route, &state, diags)
	return toJSON(attributesOf(state.Raw)["ref"])
}
