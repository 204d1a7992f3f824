package incluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/onhosts"
	"github.com/slipway/terraform-provider-slipway/internal/provider/refs"
)

var releaseImportID = regexp.MustCompile(`^([^/@]+)/([^/@]+)@(?:kubeconfig:([^#]+)(?:#(.+))?|(.+))$`)

// importRelease leaves chart and values unset: Helm does not record where a chart came from,
// and cannot tell which values are secret.
func importRelease(ctx context.Context, s *adapter.Session, id string, state *tfsdk.State, diags *diag.Diagnostics) {
	const failed = "Cannot import " + release.Kind
	parts := releaseImportID.FindStringSubmatch(id)
	if parts == nil {
		diags.AddError(failed, "The import ID is NAMESPACE/NAME@ADDRESS, with the address of any control-plane host, "+
			"or NAMESPACE/NAME@kubeconfig:PATH, followed by #CONTEXT if the file has several.")
		return
	}
	namespace, name := parts[1], parts[2]
	kubeconfig, kubeContext := parts[3], parts[4]
	route := parts[5]
	fields := map[string]string{"kubeconfig_path": kubeconfig}
	if kubeContext != "" {
		fields["context"] = kubeContext
	}
	cluster := adapter.Marshal(fields)
	if route != "" {
		cluster = onhosts.ReadClusterRef(ctx, s, route, diags)
	}
	if diags.HasError() {
		return
	}
	declared := inventory.Declaration{
		"cluster":          cluster,
		"ref":              cluster,
		"namespace":        adapter.Marshal(namespace),
		"name":             adapter.Marshal(name),
		"ignore":           json.RawMessage("[]"),
		"create_namespace": adapter.Marshal(true),
		"wait":             adapter.Marshal(true),
		"wait_timeout":     adapter.Marshal("5m"),
		"hooks":            adapter.Marshal(true),
		"skip_crds":        adapter.Marshal(false),
		"max_history":      adapter.Marshal(10),
	}
	err := adapter.SetStateFromJSON(state, declared)
	if err == nil {
		target := refs.Target(adapter.Decode[releaseModel](ctx, state.Schema.Type(), state.Raw, diags).Cluster)
		var uid, owner string
		uid, owner, err = findRelease(ctx, access.Scope{Target: target, Connector: s.Connector}, namespace, name)
		declared["id"] = adapter.Marshal(uid + "/" + namespace + "/" + name)
		declared["owner_id"] = adapter.Marshal(cmp.Or(owner, adapter.NewID()))
	}
	if err = cmp.Or(err, adapter.SetStateFromJSON(state, declared)); err != nil {
		diags.AddError(failed, err.Error())
	}
}

func findRelease(ctx context.Context, scope access.Scope, namespace, name string) (uid, owner string, err error) {
	session := scope.Open(ctx)
	if session.Problem != "" {
		return "", "", errors.New(session.Problem)
	}
	history, err := release.ReadHistory(session.Client, namespace, name)
	if err == nil && !history.Installed() {
		err = fmt.Errorf("the namespace %s has no release %s", namespace, name)
	}
	return session.UID, history.Owner(), err
}
