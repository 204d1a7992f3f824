package controlplane

import (
	"crypto/x509"
	"encoding/base64"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/rotation"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func firstKeys() keys { return must(newKeys(time.Now(), func(name string) string { return name })) }

func (k keys) afterAll(moves ...rotation.Move) keys {
	for _, move := range moves {
		k = must(k.after(move, time.Now()))
	}
	return k
}

// accepts reports whether a peer that trusts the roots accepts a certificate from the keys, shown with the chain.
func accepts(roots string, signer keys, chain string) bool {
	leaf := must(signer.authority("ca").Issue(pki.Request{CommonName: "any", Server: true}))
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM([]byte(roots))
	options.Intermediates.AppendCertsFromPEM([]byte(chain))
	_, err := must(pki.ParseCert(leaf.Cert)).Verify(options)
	return err == nil
}

func TestTheChainLeadsOnlyFromTheNewCAToTheOld(t *testing.T) {
	old := firstKeys()
	dropped := old.afterAll(rotation.AddKeys, rotation.UseNewKeys, rotation.DropOldKeys)
	assert.Assert(t, accepts(old["ca.crt"], dropped, dropped[chainName]), "a pod with the old CA is shut out")
	everyLink := dropped[chainName] + old["ca.crt"]
	assert.Assert(t, !accepts(dropped.trusted("ca.crt"), old, everyLink), "the old key has rights")
	for name, content := range dropped {
		assert.Assert(t, content != old[name], "%s is the old one", name)
	}
}

func TestARotationThatIsTakenBackLeavesTheKeysAsTheyWere(t *testing.T) {
	old := firstKeys()
	moves := []rotation.Move{rotation.AddKeys, rotation.UseNewKeys, rotation.UseOldKeys, rotation.DropNewKeys}
	assert.DeepEqual(t, old.afterAll(moves...), old)
}

func TestARenewedCAAndTheFormerAcceptEachOthersCertificates(t *testing.T) {
	old, later := firstKeys(), time.Now().AddDate(8, 0, 0)
	renewed := must(old.renewed(later))
	assert.Assert(t, accepts(old["ca.crt"], renewed, "") && accepts(renewed["ca.crt"], old, ""))
	_, wasDue := pki.IsDueForRenewal(old["ca.crt"], later)
	_, isDue := pki.IsDueForRenewal(renewed["ca.crt"], later)
	assert.Assert(t, wasDue && !isDue)
}

func TestSecretsWithOldCredentialsAreFound(t *testing.T) {
	old, fresh := firstKeys(), firstKeys()
	tokenOf := func(k keys) string {
		header := `{"kid":"` + pki.TokenKeyID(k["sa.pub"]) + `"}`
		return base64.RawURLEncoding.EncodeToString([]byte(header)) + ".e30.c2ln"
	}
	kubeconfigOf := func(k keys) string {
		cert := must(k.authority("ca").Issue(pki.Request{CommonName: "ann", Client: true})).Cert
		return "users: [{name: ann, user: {client-certificate-data: " +
			base64.StdEncoding.EncodeToString([]byte(cert)) + "}}]"
	}
	secret := func(name string, kind corev1.SecretType, value string) corev1.Secret {
		meta := metav1.ObjectMeta{Namespace: "a", Name: name}
		return corev1.Secret{ObjectMeta: meta, Type: kind, Data: map[string][]byte{"any": []byte(value)}}
	}
	found := findDependents([]corev1.Secret{
		secret("old-token", corev1.SecretTypeServiceAccountToken, tokenOf(old)),
		secret("new-token", corev1.SecretTypeServiceAccountToken, tokenOf(fresh)),
		secret("copied-token", "", tokenOf(old)+"\n"),
		secret("old-kubeconfig", "", kubeconfigOf(old)),
		secret("new-kubeconfig", "", kubeconfigOf(fresh)),
		secret("ca", "", old["ca.crt"]),
		secret("empty", "", ""),
	}, old)
	assert.DeepEqual(t, found,
		Dependents{Tokens: []string{"a/old-token"}, Credentials: []string{"a/copied-token", "a/old-kubeconfig"}})
}
