package compat

import (
	"testing"

	"k8s.io/client-go/kubernetes/scheme"
)

// Kubernetes' own types say when they went, for as long as client-go keeps them.
func TestDroppedAgreesWithKubernetesOwnTypes(t *testing.T) {
	compared := 0
	for kind := range scheme.Scheme.AllKnownTypes() {
		dropped, listed := Dropped(kind.GroupVersion().String(), kind.Kind)
		object, _ := scheme.Scheme.New(kind)
		typed, tells := object.(interface{ APILifecycleRemoved() (int, int) })
		if !listed || !tells {
			continue
		}
		compared++
		if _, minor := typed.APILifecycleRemoved(); minor != dropped.In.Minor {
			t.Errorf("%s went in 1.%d, and the table says 1.%d", kind, minor, dropped.In.Minor)
		}
	}
	if _, listed := Dropped("apps/v1", "Deployment"); listed || compared < 30 {
		t.Errorf("apps/v1 is listed: %t; %d kinds were compared", listed, compared)
	}
}
