package karmada

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/backing"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/crds"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

func example() Spec {
	return Spec{
		Karmada: access.Karmada{
			Namespace:  "hub",
			Address:    "192.0.2.1",
			AdminGroup: "admins",
			Version:    compat.MustParse("1.18.2"),
			APIPort:    32443,
			TunnelPort: 32091,
		},
		Kubernetes: compat.MustParse(
			"1.34.3",
		),
		Backing:     backing.Spec{Members: 3, Size: "5Gi"},
		RenewBefore: 720 * time.Hour,
		CRDs: func(context.Context) (crds.Bundle, error) {
			return crds.Bundle{Definitions: []*unstructured.Unstructured{}}, nil
		},
	}
}

func render(t *testing.T, spec Spec, st stage) []*unstructured.Unstructured {
	t.Helper()
	embedded, err := spec.chart(t.Context(), st)
	if err != nil {
		t.Fatal(err)
	}
	rendering, err := embedded.Render(
		chart.RenderOptions{
			Release: chartutil.ReleaseOptions{Name: st.name, Namespace: spec.Namespace},
			Values:  spec.values(st, nil),
		},
	)
	if err != nil || len(rendering.Objects) == 0 {
		t.Fatalf("%s gives %d objects: %v", st.name, len(rendering.Objects), err)
	}
	return rendering.Objects
}

func TestAStageRestartsForExactlyTheCertificatesThatItMounts(t *testing.T) {
	var all, issued []string
	for _, st := range append(slices.Clone(servers), inside, controllers) {
		var mounted []string
		for _, object := range render(t, example(), st) {
			if !kube.RunsPods(object) {
				continue
			}
			for _, volume := range kube.As[appsv1.Deployment](object.Object).Spec.Template.Spec.Volumes {
				others := append([]string{access.KarmadaAuthorities, revokedSecret}, mounted...)
				if volume.Secret != nil && !slices.Contains(others, volume.Secret.SecretName) {
					mounted = append(mounted, volume.Secret.SecretName)
				}
			}
		}
		if slices.Sort(mounted); !slices.Equal(mounted, slices.Sorted(slices.Values(st.leaves))) {
			t.Errorf("%s mounts %v, and watches %v", st.name, mounted, st.leaves)
		}
		all = append(all, mounted...)
	}
	for _, l := range example().leaves(nil) {
		issued = append(issued, l.secret)
	}
	if !slices.Equal(slices.Sorted(slices.Values(all)), slices.Sorted(slices.Values(issued))) {
		t.Errorf("the pods mount %v, and Slipway issues %v", all, issued)
	}
}

func TestAnUpgradeOfKarmadaLeavesItsEtcdAndAPIServerAlone(t *testing.T) {
	newer := example()
	newer.Version = compat.MustParse("1.19.0")
	var changed []string
	for _, st := range append(slices.Clone(servers), inside, controllers) {
		if !reflect.DeepEqual(example().values(st, nil), newer.values(st, nil)) {
			changed = append(changed, st.name)
		}
	}
	if want := []string{aggregated, inside.name, controllers.name}; !slices.Equal(changed, want) {
		t.Errorf("it changes %v, want %v", changed, want)
	}
}

func TestLostCAsAreNotReplacedByARepair(t *testing.T) {
	for intent, want := range map[access.Intent]string{access.Create: "hub/karmada: make the CAs", access.Repair: "", access.Edit: ""} {
		plan := NewHub(access.Scope{Intent: intent}, example()).compareKeys(nil, keyring{}, time.Now())
		if got := strings.Join(
			plan.StepNames(),
			"",
		); got != want ||
			want == "" && len(plan.WithSeverity(converge.Unrepairable, converge.Refusal)) == 0 {
			t.Errorf("the intent %d gives the steps %q and the findings %v", intent, got, plan.Findings)
		}
	}
}

func TestALeafThatEndsWithItsCAIsNotRenewedForEver(t *testing.T) {
	ca, err := pki.NewCA("old", pki.ECDSA, time.Now().AddDate(-10, 0, 7))
	pair, issueErr := ca.Issue(pki.Request{CommonName: "leaf"})
	if err != nil || issueErr != nil {
		t.Fatal(err, issueErr)
	}
	live := &corev1.Secret{
		Data: map[string][]byte{
			corev1.TLSCertKey:       []byte(pair.Cert),
			corev1.TLSPrivateKeyKey: []byte(pair.Key),
			caFile:                  []byte(ca.Cert),
		},
	}
	live.Name = "leaf"
	if fault := (leaf{signer: ca}).fault(live, time.Now(), 720*time.Hour); fault != "" {
		t.Errorf("it %s", fault)
	}
}
