// Package encryption holds the keys with which a control plane encrypts its Secrets in etcd, and the order in
// which it moves from one to another. It does no I/O.
//
// The keys themselves are with the user and on the control plane's hosts. etcd, and so a snapshot, has only their IDs.
package encryption

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// KeysPath holds, on each control-plane host, every key that the cluster has had. Older snapshots need them.
const KeysPath = "/etc/kubernetes/pki/encryption-keys.json"

// KeyID names a key, and is no secret. Its zero value stands for no encryption.
type KeyID struct {
	// Version is the user's key_wo_version, or ownFileVersion.
	Version int64  `json:"version"`
	Digest  string `json:"digest,omitempty"`
}

// ownFileVersion marks the providers of a file that the user has given the API servers before.
const ownFileVersion = -1

func (id KeyID) String() string {
	switch id.Version {
	case 0:
		return "no key"
	case ownFileVersion:
		return "the keys of your own file"
	}
	return fmt.Sprint("the key of version ", id.Version)
}

// Key is a secret.
type Key struct {
	Version int64 `json:"version"`
	// Secret is 32 bytes in base64. Providers takes its place for the user's own file.
	Secret    string            `json:"secret,omitempty"`
	Providers []json.RawMessage `json:"providers,omitempty"`
}

// ParseSecret returns the user's key in one spelling. Its error does not quote the key.
func ParseSecret(text string) (string, error) {
	const size = 32
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
	if err != nil || len(key) != size {
		return "", errors.New("it is not 32 bytes in base64; make one with: head -c 32 /dev/urandom | base64")
	}
	return base64.StdEncoding.EncodeToString(key), nil
}

// ID is stored, so its input must stay as it is.
func (k Key) ID() KeyID {
	providers, _ := json.Marshal(k.Providers) // They were read from JSON.
	sum := sha256.Sum256(fmt.Appendf(nil, "slipway encryption key %s %s", k.Secret, providers))
	return KeyID{Version: k.Version, Digest: fmt.Sprintf("%.16x", sum)}
}

// Keys is the content of KeysPath.
type Keys []Key

// ParseKeys gives none for a file that is missing or damaged. Another host's copy then repairs it.
func ParseKeys(text string) (keys Keys) {
	if json.Unmarshal([]byte(text), &keys) != nil {
		return nil
	}
	return keys
}

// Text is the file's content.
func (keys Keys) Text() string {
	text, _ := json.Marshal(keys) // Strings, numbers and parsed JSON.
	return string(text) + "\n"
}

// With returns the keys of both, in a fixed order.
func (keys Keys) With(more ...Key) Keys {
	all := slices.SortedFunc(slices.Values(slices.Concat(keys, more)), func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), strings.Compare(a.ID().Digest, b.ID().Digest))
	})
	return slices.CompactFunc(all, func(a, b Key) bool { return a.ID() == b.ID() })
}

// IDs names them all.
func (keys Keys) IDs() (ids []KeyID) {
	for _, key := range keys {
		ids = append(ids, key.ID())
	}
	return ids
}

// Missing lists those of the wanted keys that are not among these.
func (keys Keys) Missing(wanted []KeyID) []KeyID {
	have := append(keys.IDs(), KeyID{})
	return slices.DeleteFunc(slices.Clone(wanted), func(id KeyID) bool { return slices.Contains(have, id) })
}

// OfOwnFile names those that came from a file of the user's.
func (keys Keys) OfOwnFile() []KeyID {
	return slices.DeleteFunc(keys.IDs(), func(id KeyID) bool { return id.Version != ownFileVersion })
}

// CheckKey refuses a key that is not the one which the cluster knows under that version.
// It also refuses a new version of a known key, which would replace nothing.
func CheckKey(declared KeyID, known []KeyID) error {
	if slices.Contains(known, declared) {
		return nil
	}
	for _, id := range known {
		if id.Version == declared.Version {
			return fmt.Errorf("key_wo is not the key that the cluster has under key_wo_version %d: "+
				"give that key, or raise the version to move to this one", id.Version)
		}
		if id.Digest == declared.Digest {
			return fmt.Errorf("key_wo is the key that the cluster has under key_wo_version %d: "+
				"declare that version, or give a new key", id.Version)
		}
	}
	return nil
}
