package crds

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

func TestAClaimKeepsItsForm(t *testing.T) {
	for claim, want := range map[kube.Claim]string{kube.ClaimMade: "made", kube.ClaimAdopted: "adopted"} {
		assert.DeepEqual(t, kube.WithClaim(named("x"), claim).GetAnnotations(), map[string]string{"slipway/claim": want})
	}
}
