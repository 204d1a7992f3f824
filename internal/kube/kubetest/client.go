package kubetest

import (
	"slices"

	"gotest.tools/v3/assert"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// API connects to the server, and discovers what it serves.
func (s *Server) API() kube.API {
	s.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", s.Kubeconfig)
	assert.NilError(s.t, err)
	client, err := kube.New(config)
	assert.NilError(s.t, err)
	catalog, err := client.Discover()
	assert.NilError(s.t, err)
	return kube.API{Client: client, Catalog: catalog}
}

// StepKinds lists the kinds of a plan's steps, in order.
func StepKinds(plan converge.Plan) (kinds []converge.StepKind) {
	for _, step := range slices.Concat(plan.Stages...) {
		kinds = append(kinds, step.Kind)
	}
	return kinds
}

// FindingKinds lists the kinds of a plan's findings, in order. A run of one kind counts once.
func FindingKinds(plan converge.Plan) (kinds []converge.FindingKind) {
	for _, finding := range plan.Findings {
		kinds = append(kinds, finding.Kind)
	}
	return slices.Compact(kinds)
}
