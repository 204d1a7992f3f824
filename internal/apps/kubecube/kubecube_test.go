package kubecube

import (
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

func chosen(t *testing.T, given Secrets, known keys, pivot *keys) keys {
	t.Helper()
	result, err := given.chooseKeys(known, pivot)
	assert.NilError(t, err)
	return result
}

func TestThePasswordHashIsKubeCubes(t *testing.T) {
	// This is the hash that upstream publishes for its default password.
	if got := passwordHash("admin123"); got != "c826e02f3359f5b460af1a6fe8412d04" {
		t.Errorf("got %s", got)
	}
}

func TestKeysAreGeneratedOnceAndMembersShareOnlyTheJWTSecret(t *testing.T) {
	pivot := chosen(t, Secrets{}, keys{}, nil)
	if again := chosen(t, Secrets{}, keysIn(pivot.secretValues("", "")), nil); again != pivot {
		t.Error("the next revision has other keys")
	}
	member := chosen(t, Secrets{}, keys{JWT: "old"}, &pivot)
	if member.JWT != pivot.JWT || member.Password != "" ||
		member.Key == pivot.Key {
		t.Error("a member has the wrong keys")
	}
	given := chosen(t, Secrets{CA: "theirs"}, pivot, nil)
	if given.CA != "theirs" || chosen(t, Secrets{}, given, nil).CA == "theirs" {
		t.Error("the user's certificate is not taken, or outlives its block")
	}
	if err := CheckCertificate(pivot.CA, pki.Pair{Cert: pivot.Certificate, Key: pivot.Key}); err != nil {
		t.Error(err)
	}
}

func TestACertificateMustCoverTheWebhooks(t *testing.T) {
	ca, err := pki.NewCA("ours", pki.ECDSA, time.Now())
	pair, issueErr := ca.Issue(pki.Request{Server: true, Names: []string{"kubecube.kubecube-system.svc"}})
	if err != nil || issueErr != nil {
		t.Fatal(err, issueErr)
	}
	assert.ErrorContains(t, CheckCertificate(ca.Cert, pair), "lacks the name warden.kubecube-system.svc")
}

func TestASecretThatIsWrittenOutInTheChartIsReplaced(t *testing.T) {
	objects, err := kube.Objects(
		[]byte(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: audit, namespace: kubecube-system},
spec: {template: {spec: {containers: [{name: audit, image: audit, env: [{name: JWT_SECRET, value: public}]}]}}}}`),
	)
	if err == nil {
		err = postRender(objects[0], chart.Values{})
	}
	text, _ := yaml.Marshal(objects[0].Object)
	if err != nil || strings.Contains(string(text), "public") || !strings.Contains(string(text), keysSecret) ||
		!strings.Contains(string(text), "image: audit") {
		t.Errorf("%v:\n%s", err, text)
	}
}
