package encryption

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func key(version int64, letter string) Key {
	return Key{Version: version, Secret: base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))}
}

// During each restart, some servers have the keys from before a step and some those from after it.
func TestEveryServerCanReadWhatAnyOtherWrites(t *testing.T) {
	ids := []KeyID{{}, key(1, "a").ID(), key(2, "b").ID()}
	for _, first := range ids {
		for _, abandoned := range ids {
			for _, wanted := range ids {
				inUse, stored := []KeyID{first}, []KeyID{first}
				for i := range 6 {
					goal := wanted
					if i < 2 {
						goal = abandoned
					}
					step := Next(inUse, goal)
					if step.Name == "" {
						continue
					}
					if step.Rewrites {
						stored = inUse[:1:1]
					}
					stored = append(stored, step.InUse[0])
					for _, id := range stored {
						assert.Assert(t, slices.Contains(inUse, id) && slices.Contains(step.InUse, id), step.Name)
					}
					inUse = step.InUse
				}
				assert.DeepEqual(t, inUse, []KeyID{wanted})
			}
		}
	}
}

func TestAKeyIsTheSameHoweverItWasSaved(t *testing.T) {
	clean := key(1, "a").Secret
	for _, text := range []string{clean, clean + "\n", "\ufeff" + clean + "\r\n", " " + clean} {
		parsed, err := ParseSecret(text)
		assert.NilError(t, err)
		assert.Equal(t, parsed, clean)
	}
	_, err := ParseSecret("c2hvcnQ=")
	assert.ErrorContains(t, err, "32 bytes")
}

func TestAVersionNamesOneKey(t *testing.T) {
	known := []KeyID{key(1, "a").ID()}
	assert.NilError(t, CheckKey(key(1, "a").ID(), known))
	assert.NilError(t, CheckKey(key(2, "b").ID(), known))
	assert.ErrorContains(t, CheckKey(key(1, "b").ID(), known), "is not the key")
	assert.ErrorContains(t, CheckKey(key(2, "a").ID(), known), "give a new key")
}

func TestTheKeysOfAnOwnFileAreKeptInTheirOrder(t *testing.T) {
	const file = "resources:\n- resources: [secrets]\n  providers:\n  - aescbc: {keys: [{name: old, secret: b2xk}]}\n"
	own, err := KeyOfOwnFile(file)
	assert.NilError(t, err)
	keys := ParseKeys(Keys{}.With(key(1, "a"), own).Text())
	assert.DeepEqual(t, keys.OfOwnFile(), []KeyID{own.ID()})
	text := keys.Configuration([]KeyID{own.ID(), {}, key(1, "a").ID()})
	places := []int{strings.Index(text, "b2xk"), strings.Index(text, "identity"), strings.Index(text, "slipway-1")}
	assert.Assert(t, places[0] > 0 && slices.IsSorted(places), text)

	_, err = KeyOfOwnFile(strings.Replace(file, "[secrets]", "[secrets, configmaps]", 1))
	assert.ErrorContains(t, err, "also encrypts")
}
