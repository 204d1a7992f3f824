package ownership

import (
	"strings"
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/kube/kubetest"
)

func TestOnlyWhatWasMadeIsDeleted(t *testing.T) {
	live := kubetest.Parse(t, "{apiVersion: v1, kind: ConfigMap}")
	for claim, want := range map[Claim]string{
		Made:    "",
		Adopted: "this resource did not make it",
		Foreign: "it belongs to someone else",
		Unknown: "nothing shows that this resource made it",
	} {
		for _, deleteData := range []bool{false, true} {
			if got := (Deletion{Live: live, Claim: claim, DeleteData: deleteData}).ReasonToKeep(); got != want {
				t.Errorf("claim %q, DeleteData %t: got %q, want %q", claim, deleteData, got, want)
			}
		}
	}
}

func TestDataIsDeletedOnlyWhenAsked(t *testing.T) {
	const (
		claim    = "apiVersion: v1, kind: PersistentVolumeClaim, "
		volume   = "apiVersion: v1, kind: PersistentVolume, "
		crd      = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition"
		snapshot = "apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot"
	)
	policy := func(annotations string) string {
		return "apiVersion: v1, kind: Secret, metadata: {annotations: {helm.sh/resource-policy: " + annotations + "}}"
	}
	for _, c := range []struct {
		name, object string
		Deletion
		want string
	}{
		{"a pending claim", claim + "status: {phase: Pending}", Deletion{}, ""},
		{"a bound claim", claim + "status: {phase: Bound}", Deletion{}, "may hold data"},
		{"a claim with no status", claim + "spec: {}", Deletion{}, "may hold data"},
		{"a claim being bound", claim + "spec: {volumeName: v}, status: {phase: Pending}", Deletion{}, "may hold data"},
		{"a free volume", volume + "status: {phase: Available}", Deletion{}, ""},
		{"a released volume", volume + "status: {phase: Released}", Deletion{}, "may hold data"},
		{"a volume's snapshot", snapshot, Deletion{}, "may hold data"},
		{"a claim in Karmada", claim + "status: {phase: Pending}", Deletion{InKarmada: true}, "members"},
		{"a volume in Karmada", volume + "status: {phase: Available}", Deletion{InKarmada: true}, "members"},
		{"a CRD in Karmada", crd, Deletion{InKarmada: true, Usage: Unused}, "members"},
		{
			"a snapshot of another group in Karmada", "apiVersion: x.io/v1, kind: VolumeSnapshot",
			Deletion{InKarmada: true}, "data",
		},
		{"an unused CRD", crd, Deletion{Usage: Unused}, ""},
		{"a CRD in use", crd, Deletion{Usage: InUse}, "still has objects"},
		{"a CRD of unknown usage", crd, Deletion{}, "cannot be listed"},
		{"a CRD in use, when asked", crd, Deletion{Usage: InUse, DeleteData: true}, ""},
		{"a namespace, even when asked", "apiVersion: v1, kind: Namespace", Deletion{DeleteData: true}, "namespace"},
		{"the policy keep", policy("keep"), Deletion{}, "resource-policy"},
		{"the policy Keep", policy("' Keep '"), Deletion{}, "resource-policy"},
		{"an unknown policy", policy("retain"), Deletion{}, "resource-policy"},
		{"the policy delete", policy("Delete"), Deletion{}, ""},
	} {
		c.Live = kubetest.Parse(t, "{"+c.object+"}")
		c.Claim = Made
		if got := c.ReasonToKeep(); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
