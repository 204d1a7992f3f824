package etcdchart

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/apptest"
)

// A layout is stored with the data, and compared as text.
func TestALayoutKeepsItsSentences(t *testing.T) {
	assert.Equal(t, LayoutAnnotation, "slipway/storage")
	for want, spec := range map[string]Spec{
		"etcd_members = 1, with volumes of 5Gi in the class (default)": {Members: 1, Size: "5Gi"},
		"etcd_members = 1, with volumes of 1Gi in the class fast":      {Members: 1, Size: "1Gi", Class: "fast"},
		"etcd_members = 3, with volumes of 5Gi in /srv on a, b": {
			Members: 3, Size: "5Gi", Path: "/srv", Nodes: []string{"a", "b"},
		},
	} {
		assert.Equal(t, spec.Layout(), want)
	}
}

func TestAChangeToTheTemplatesRaisesTheRevision(t *testing.T) {
	apptest.CheckRevision(t, Revision, []string{"ac6665eecb932390"}, Templates, "templates/*")
}
