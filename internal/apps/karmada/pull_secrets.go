package karmada

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// ReadPullSecrets returns the logins in the hub's image pull Secrets, as the content of one such Secret.
// For a registry that several name, the first counts. Its errors quote no content.
func (r Ref) ReadPullSecrets(ctx context.Context, outer *kube.Client) (string, error) {
	type dockerConfig struct {
		Logins map[string]json.RawMessage `json:"auths"`
	}
	merged := dockerConfig{Logins: map[string]json.RawMessage{}}
	for _, name := range r.PullSecrets {
		title := "the image pull Secret " + r.Namespace + "/" + name
		secret, err := outer.Secret(ctx, r.Namespace, name)
		var config dockerConfig
		switch {
		case err != nil:
			return "", fmt.Errorf("%s cannot be read: %s", title, StableCause(err))
		case secret.Name == "":
			return "", fmt.Errorf("%s does not exist", title)
		case secret.Type != corev1.SecretTypeDockerConfigJson ||
			json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) != nil:
			return "", fmt.Errorf("%s is not of the type %s", title, corev1.SecretTypeDockerConfigJson)
		}
		for registry, login := range config.Logins {
			if merged.Logins[registry] == nil {
				merged.Logins[registry] = login
			}
		}
	}
	encoded, err := json.Marshal(merged)
	return string(encoded), err
}
