package karmada

import (
	"bytes"
	"context"
	"fmt"

	helmchart "helm.sh/helm/v3/pkg/chart"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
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
}

// CheckCRDs refuses CRDs that are not those of the release. Any pass for a version that Slipway does not know.
func CheckCRDs(version compat.Version, bundle crds.Bundle) error {
	want, known := knownCRDs[version.String()]
	if known && bundle.Digest() != want {
		return fmt.Errorf("these are not the CRDs of Karmada %s; to install them anyway, set crds_sha256", version)
	}
	return nil
}

// baseRelease is the spec of karmada-base. The CRDs are a file of its chart, which a release's settings do not cover,
// so a value changes with them. A refresh and a repair keep that value as it is deployed, and download nothing.
func (h *Hub) baseRelease(ctx context.Context, inner access.Session, keys keyring) (release.Spec, error) {
	spec := h.release(inside, keys)
	history, err := release.ReadHistory(inner.Client, spec.Namespace, spec.Name)
	if err != nil {
		return spec, fmt.Errorf("read the records of %s: %w", spec.Title(), err)
	}
	if !history.Installed() {
		return spec, nil
	}
	last := history.Last()
	if revision, set := last.Config[crdsRevisionValue]; set {
		spec.Values[crdsRevisionValue] = revision
	}
	if h.site.Intent == access.Repair {
		return spec, nil
	}
	wanted, err := h.spec.definitions(ctx)
	if err == nil && !bytes.Equal(wanted, definitionsIn(last.Chart)) {
		spec.Values[crdsRevisionValue] = float64(last.Version + 1)
	}
	return spec, err
}

func definitionsIn(deployed *helmchart.Chart) []byte {
	if deployed == nil {
		return nil
	}
	for _, file := range deployed.Files {
		if file.Name == definitionsFile {
			return file.Data
		}
	}
	return nil
}
