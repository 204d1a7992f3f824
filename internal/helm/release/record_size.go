package release

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"

	helmchart "helm.sh/helm/v3/pkg/chart"
	helm "helm.sh/helm/v3/pkg/release"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
)

// recordSize works out how many bytes Helm would put into the Secret of a revision: its JSON, gzipped, in base64.
func recordSize(opened *helmchart.Chart, values chart.Values, manifest string) (int, error) {
	var packed bytes.Buffer
	packer, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return 0, err
	}
	err = json.NewEncoder(packer).Encode(helm.Release{Chart: opened, Config: values, Manifest: manifest})
	err = errors.Join(err, packer.Close())
	return base64.StdEncoding.EncodedLen(packed.Len()), err
}
