package controlplane

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Dependents is what can be seen, before a drop, that it would shut out.
type Dependents struct {
	// Tokens names the Secrets of service accounts whose token the old key has signed.
	Tokens []string
	// Credentials names other Secrets that hold such a token, or a client certificate from an old CA.
	Credentials []string
	// Problem says why the Secrets could not be read.
	Problem string
}

func readDependents(ctx context.Context, client *kube.Client, old keys) Dependents {
	secrets, err := kube.List[corev1.Secret](ctx, client.CoreV1().Secrets("").List, metav1.ListOptions{})
	if err != nil {
		return Dependents{Problem: kube.Cause(err)}
	}
	return findDependents(secrets, old)
}

func findDependents(secrets []corev1.Secret, old keys) (found Dependents) {
	for _, secret := range secrets {
		name := secret.Namespace + "/" + secret.Name
		switch {
		case !slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), old.haveSigned):
		case secret.Type == corev1.SecretTypeServiceAccountToken:
			found.Tokens = append(found.Tokens, name)
		default:
			found.Credentials = append(found.Credentials, name)
		}
	}
	return found
}

// haveSigned reports whether a value is a token or a certificate from these keys, or a kubeconfig with one.
func (k keys) haveSigned(value []byte) bool {
	credentials := []string{string(value)}
	if config, err := clientcmd.Load(value); err == nil {
		for _, user := range config.AuthInfos {
			credentials = append(credentials, user.Token, string(user.ClientCertificateData))
		}
	}
	return slices.ContainsFunc(credentials, func(text string) bool {
		if cert, err := pki.ParseCert(text); err == nil {
			return !cert.IsCA && pki.IsSignedBy(text, k["ca.crt"]+k["front-proxy-ca.crt"])
		}
		return pki.SignerOfToken(text) == pki.TokenKeyID(k["sa.pub"])
	})
}

func (d Dependents) findings(subject string) []converge.Finding {
	var plan converge.Plan
	if d.Problem != "" {
		plan.Note(subject, converge.Warning, "", "its Secrets could not be searched for old credentials: %s", d.Problem)
	}
	if len(d.Tokens) > 0 {
		const next = "take the key token out of each, and hand out the one that Kubernetes puts in its place. " +
			"The drop does the first part for any that are left"
		plan.Note(subject, converge.Warning, next,
			"these Secrets have tokens that the drop will reject: %s", converge.ListNames(d.Tokens))
	}
	if len(d.Credentials) > 0 {
		plan.Note(subject, converge.Warning, "give them new ones",
			"these Secrets hold credentials from the old keys: %s", converge.ListNames(d.Credentials))
	}
	return plan.Findings
}
