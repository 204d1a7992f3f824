package encryption

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"
)

// Flag is the API server's flag for its EncryptionConfiguration.
const Flag = "encryption-provider-config"

type configuration struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Resources  []rule `json:"resources"`
}

type rule struct {
	Resources []string          `json:"resources"`
	Providers []json.RawMessage `json:"providers"`
}

func (id KeyID) name() string { return fmt.Sprint("slipway-", id.Version) }

// Prefix starts each value in etcd that is written under the key.
func (id KeyID) Prefix() string {
	if id == (KeyID{}) {
		return "k8s\x00"
	}
	return "k8s:enc:secretbox:v1:" + id.name() + ":"
}

// Configuration has an API server write with the first of the keys in use, and read with all.
// It leaves out any that is Missing.
func (keys Keys) Configuration(inUse []KeyID) string {
	var providers []json.RawMessage
	for _, id := range inUse {
		i := slices.Index(keys.IDs(), id)
		switch {
		case id == KeyID{}:
			providers = append(providers, json.RawMessage(`{"identity": {}}`))
		case i < 0:
		case id.Version == ownFileVersion:
			providers = append(providers, keys[i].Providers...)
		default:
			const secretbox = `{"secretbox": {"keys": [{"name": %q, "secret": %q}]}}`
			providers = append(providers, fmt.Appendf(nil, secretbox, id.name(), keys[i].Secret))
		}
	}
	text, _ := yaml.Marshal(configuration{ // Strings and parsed JSON.
		APIVersion: "apiserver.config.k8s.io/v1", Kind: "EncryptionConfiguration",
		Resources: []rule{{Resources: []string{"secrets"}, Providers: providers}},
	})
	return string(text)
}

// KeyOfOwnFile reads the user's own EncryptionConfiguration. Its errors quote nothing of the providers.
func KeyOfOwnFile(text string) (Key, error) {
	var parsed configuration
	if yaml.Unmarshal([]byte(text), &parsed) != nil || len(parsed.Resources) == 0 {
		return Key{}, errors.New("is not an EncryptionConfiguration")
	}
	key := Key{Version: ownFileVersion}
	for _, each := range parsed.Resources {
		if !slices.Equal(each.Resources, []string{"secrets"}) {
			return Key{}, fmt.Errorf("also encrypts %v, which would then be unreadable", each.Resources)
		}
		key.Providers = append(key.Providers, each.Providers...)
	}
	return key, nil
}
