package inventory

import (
	"encoding/json"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func TestMarkers(t *testing.T) {
	read := func(content string) (*Marker, error) {
		return ReadMarker(
			host.Snapshot{Files: map[string]host.ObservedFile{host.RoleEtcd.MarkerPath(): {Content: content}}},
			host.RoleEtcd,
		)
	}
	t.Run("a declaration reads back as the same, though it is indented", func(t *testing.T) {
		declared := Declaration{"members": json.RawMessage(`{"a":[1,2]}`), "version": json.RawMessage(`"1"`)}
		marker, err := read(Marker{ID: "id", Declared: declared}.File(host.RoleEtcd).Content)
		if err != nil {
			t.Fatal(err)
		}
		declared["version"], declared["added_later"] = json.RawMessage(`"2"`), json.RawMessage(`true`)
		assert.DeepEqual(t, declared.Differences(marker.Declared), []string{"version"})
	})
	t.Run("a damaged one is not taken for none", func(t *testing.T) {
		for _, content := range []string{"", "{}", `{"format": 1}`, `{"format": 1, "id": "x"`} {
			if _, err := read(content); err == nil || !strings.Contains(err.Error(), "is damaged") {
				t.Errorf("%q gives %v", content, err)
			}
		}
	})
}

// A create that adopted an older cluster with a newer default would restart it, and no plan would have said so.
func TestASwitchThatAnOlderDeclarationLacksIsOff(t *testing.T) {
	on, off := Declaration{"hardened": []byte("true")}, Declaration{"hardened": []byte("false")}
	for _, older := range []Declaration{{}, {"hardened": []byte("null")}, off} {
		assert.DeepEqual(t, on.DifferencesFromOlder(older), []string{"hardened"})
		assert.Check(t, off.DifferencesFromOlder(older) == nil)
	}
}
