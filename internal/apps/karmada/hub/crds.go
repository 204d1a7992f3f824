package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
)

const (
	definitionsFile = "definitions.json"
	// crdsRevisionValue holds the revision of karmada-base that last brought other CRDs for the same version.
	crdsRevisionValue = "crdsRevision"
)

// knownCRDs holds the crds.Bundle digest of charts/karmada/_crds at each release's tag, the folder that upstream
// packs as crds.tar.gz. It covers the CRDs and not the archive's bytes, so a repacked copy passes too.
var knownCRDs = map[string]string{
	"1.18.2": "4e1ea5b459fb769651e4576ecec95118718f3fc5907ea396c88582c938262492",
	"1.19.2": "f4bb10eab252c2198ab01c516722d8ef309ca7a6de8512ca36721fea64aa4445",
}

// definitions returns the CRDs as the chart's file has them. It loads them once.
// Any pass for a version that Slipway does not know.
func (h *Hub) definitions(ctx context.Context) ([]byte, error) {
	if h.loadedCRDs != nil {
		return h.loadedCRDs, nil
	}
	bundle, err := h.spec.LoadCRDs(ctx)
	want, known := knownCRDs[h.spec.Version.String()]
	if err == nil && known && !h.spec.CRDsPinned && bundle.Digest() != want {
		const text = "these are not the CRDs of Karmada %s; to install them anyway, set crds_sha256"
		err = fmt.Errorf(text, h.spec.Version)
	}
	if err != nil {
		return nil, fmt.Errorf("get Karmada's CRDs: %w", err)
	}
	h.loadedCRDs, err = json.Marshal(bundle.Definitions)
	return h.loadedCRDs, err
}

// chart has upstream's CRDs in the stage that installs them, so that Helm's record is all that a refresh needs.
func (h *Hub) chart(ctx context.Context, st stage) (*chart.Chart, error) {
	embedded, err := chart.Embedded("chart/", chartFiles, etcdchart.Templates)
	if err != nil || st.name != base.name {
		return embedded, err
	}
	definitions, err := h.definitions(ctx)
	if err != nil {
		return nil, err
	}
	return embedded.WithFile(definitionsFile, definitions)
}

// baseRelease is the spec of karmada-base. The CRDs are a file of its chart, which a release's settings do not cover,
// so a value changes with them. A refresh and a repair keep that value as it is deployed, and download nothing.
func (h *Hub) baseRelease(ctx context.Context, history release.History, keys secrets) (release.Spec, error) {
	spec := h.release(base, keys)
	spec.Namespace = karmada.SystemNamespace
	if revision, set := history.Values()[crdsRevisionValue]; set {
		spec.Values[crdsRevisionValue] = revision
	}
	if !history.Installed() || !h.scope.Intent.IsChange() {
		return spec, nil
	}
	wanted, err := h.definitions(ctx)
	if err == nil && !bytes.Equal(wanted, history.ChartFile(definitionsFile)) {
		spec.Values[crdsRevisionValue] = float64(history.NextRevision())
	}
	return spec, err
}
