package onhosts

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
)

func TestARefreshJudgesEveryFileButAnEditedSource(t *testing.T) {
	files := []staticpod.File{{Name: "edited", Content: "new"}, {Name: "same", Content: "old"}, {Name: "inline"}}
	skipEditedSources(files, map[string]string{"edited": cluster.Digest("old"), "same": cluster.Digest("old")})
	assert.DeepEqual(t, []bool{files[0].Unread, files[1].Unread, files[2].Unread}, []bool{true, false, false})
}
