package kubecube

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// keysSecret outlives a pivot's destroy, as its tenants do. A member that leaves does not keep it.
const keysSecret = "kubecube-keys"

// keys are stored under these names, in that Secret and in Helm's record.
type keys struct {
	JWT         string `json:"jwtSecret"`
	Password    string `json:"password,omitempty"`
	CA          string `json:"ca.crt"`
	Certificate string `json:"tls.crt"`
	Key         string `json:"tls.key"`
	// Issuer is set for a certificate of the user's.
	Issuer string `json:"issuer,omitempty"`
}

func servedNames() []string {
	return []string{"kubecube." + Namespace + ".svc", warden + "." + Namespace + ".svc"}
}

// CheckCertificate refuses one that the API server would not accept from KubeCube's webhooks. It does not judge dates.
func CheckCertificate(ca string, pair pki.Pair) error {
	cert, err := pki.ParseCert(pair.Cert)
	if err != nil {
		return err
	}
	wanted := pki.Request{Server: true, Names: servedNames()}
	if fault := pki.Check(pair.Cert, pki.Redact(pair.Key), ca, wanted, cert.NotBefore); fault != "" {
		return errors.New("the certificate " + fault)
	}
	return nil
}

// CheckPassword refuses a short or a published password. Its errors do not quote the password.
func CheckPassword(password string) error {
	const shortest = 8
	if password == "admin123" || len(password) < shortest {
		return errors.New("a password has at least 8 characters, and is not KubeCube's published default; " +
			"leave it out to have one generated")
	}
	return nil
}

func readKeys(ctx context.Context, client *kube.Client) (keys, error) {
	secret, err := client.Secret(ctx, Namespace, keysSecret)
	if err != nil {
		return keys{}, err
	}
	fields := chart.Values{}
	for name, value := range secret.Data {
		fields[name] = string(value)
	}
	return kube.As[keys](fields), nil
}

func keysIn(values chart.Values) keys { return ownValue[keys](values, "keys") }

// ownValue reads one of the values that Slipway adds to the chart's.
func ownValue[Shape any](values chart.Values, name string) Shape {
	own, _ := values["slipway"].(chart.Values)
	fields, _ := own[name].(chart.Values)
	return kube.As[Shape](fields)
}

// SecretsChanged reports whether the password that is given differs from the deployed one.
// A certificate's key cannot change without the certificate, which a plan shows.
func (k *KubeCube) SecretsChanged(ctx context.Context) (bool, error) {
	if k.spec.Secrets.Password == "" {
		return false, nil
	}
	client, err := k.scope.Connect(ctx, k.scope.Connector)
	if err != nil {
		return false, err
	}
	history, err := release.ReadHistory(client, Namespace, releaseName)
	return history.Installed() && keysIn(history.Values()).Password != k.spec.Secrets.Password, err
}

// chooseKeys takes what is given, or else what is known, and generates the rest.
// A member has the pivot's JWT secret, and no password.
func (s Secrets) chooseKeys(known keys, pivot *keys) (keys, error) {
	// The prefixes keep YAML from seeing a number, and satisfy a rule that asks for both cases and a digit.
	chosen := keys{
		JWT:      cmp.Or(known.JWT, "j"+rand.Text()),
		Password: cmp.Or(s.Password, known.Password, "Kc1"+rand.Text()[:17]),
	}
	if pivot != nil {
		chosen.JWT, chosen.Password = pivot.JWT, ""
	}
	ca, pair := known.CA, pki.Pair{Cert: known.Certificate, Key: known.Key}
	if s.CA != "" {
		ca, pair = s.CA, s.TLS
		chosen.Issuer = "user"
	} else if ca == "" || known.Issuer != "" {
		// Its key is not kept, so the certificate lasts as long as the CA does.
		signer, err := pki.NewCA("kubecube", pki.ECDSA, time.Now())
		if err != nil {
			return chosen, err
		}
		ca = signer.Cert
		request := pki.Request{CommonName: "kubecube", Server: true, Names: append(servedNames(), "kubecube", warden)}
		if pair, err = signer.Issue(request); err != nil {
			return chosen, err
		}
	}
	chosen.CA = ca
	chosen.Certificate, chosen.Key = pair.Cert, pair.Key
	return chosen, nil
}
