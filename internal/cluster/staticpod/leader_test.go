package staticpod

import (
	"errors"
	"testing"
	"testing/synctest"

	"gotest.tools/v3/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
)

func TestOnlyALeadingControllerManagerIsRestartedWithItsAPIServer(t *testing.T) {
	const always = 1000
	noElection := cluster.Flags(map[string]string{"leader-elect": "false"})
	for _, c := range []struct {
		name, holder string
		flags        []string
		failedReads  int
		want         bool
	}{
		{name: "it holds the Lease", holder: "h1_c5abe149", want: true},
		{name: "another host does", holder: "h2_c5abe149"},
		{name: "a host whose name starts alike does", holder: "h10_c5abe149"},
		{name: "no one is elected yet"},
		{name: "there is no election", flags: noElection, want: true},
		{name: "a Lease is left from an election", holder: "h2_c5abe149", flags: noElection, want: true},
		{name: "a failed read is tried again", holder: "h1_c5abe149", failedReads: 2, want: true},
		{name: "the Lease is out of its reach too", holder: "h1_c5abe149", failedReads: always},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var objects []runtime.Object
				if c.holder != "" {
					objects = append(objects, &coordinationv1.Lease{
						ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "kube-controller-manager"},
						Spec:       coordinationv1.LeaseSpec{HolderIdentity: &c.holder},
					})
				}
				api, reads := fake.NewClientset(objects...), 0
				api.PrependReactor("get", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
					reads++
					return reads <= c.failedReads, nil, errors.New("connection refused")
				})
				assert.Equal(t, managerLeads(t.Context(), api, "h1", c.flags), c.want)
			})
		})
	}
}
