package crds

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

func TestAClaimKeepsItsForm(t *testing.T) {
	for claim, want := range map[ownership.Claim]string{ownership.Made: "made", ownership.Adopted: "adopted"} {
		marked := ownership.WithClaim(named("x"), claim)
		assert.DeepEqual(t, marked.GetAnnotations(), map[string]string{"slipway/claim": want})
	}
}
