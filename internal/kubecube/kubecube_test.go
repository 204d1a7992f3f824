package kubecube

import (
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

func settled(t *testing.T, given Given, known keys, pivot *keys) keys {
	t.Helper()
	result, err := given.settle(known, pivot)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestThePasswordHashIsKubeCubes(t *testing.T) {
	// This is the hash that upstream publishes for its default password.
	if got := passwordHash("admin123"); got != "c826e02f3359f5b460af1a6fe8412d04" {
		t.Errorf("got %s", got)
	}
}

func TestKeysAreGeneratedOnceAndMembersShareOnlyTheJWTSecret(t *testing.T) {
	pivot := settled(t, Given{}, keys{}, nil)
	if again := settled(t, Given{}, keysIn(pivot.secretValues("", "")), nil); again != pivot {
		t.Error("the next revision has other keys")
	}
	if member := settled(
		t,
		Given{},
		keys{JWT: "old"},
		&pivot,
	); member.JWT != pivot.JWT || member.Password != "" ||
		member.Key == pivot.Key {
		t.Error("a member has the wrong keys")
	}
	given := settled(t, Given{CA: "theirs"}, pivot, nil)
	if given.CA != "theirs" || settled(t, Given{}, given, nil).CA == "theirs" {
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
	if err := CheckCertificate(
		ca.Cert,
		pair,
	); err == nil ||
		!strings.Contains(err.Error(), "lacks the name warden.kubecube-system.svc") {
		t.Errorf("got %v", err)
	}
}

func TestASecretThatIsWrittenOutInTheChartIsReplaced(t *testing.T) {
	objects, err := kube.Objects(
		[]byte(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: audit, namespace: kubecube-system},
spec: {template: {spec: {containers: [{name: audit, image: audit, env: [{name: JWT_SECRET, value: public}]}]}}}}`),
	)
	if err == nil {
		err = amend(objects[0], chart.Values{})
	}
	text, _ := yaml.Marshal(objects[0].Object)
	if err != nil || strings.Contains(string(text), "public") || !strings.Contains(string(text), keysSecret) ||
		!strings.Contains(string(text), "image: audit") {
		t.Errorf("%v:\n%s", err, text)
	}
}
