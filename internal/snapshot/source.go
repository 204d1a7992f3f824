package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"filippo.io/age"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// ConfirmRestoreVariable holds the ID of a restore that may run in a create.
// It is not a setting, because a setting would stay in the configuration just as the block does.
const ConfirmRestoreVariable = "SLIPWAY_CONFIRM_RESTORE"

var errMissing = errors.New("does not exist")

// OpenLocal copies and checks a snapshot on the machine that runs Terraform. The copy is deleted when ctx ends.
func OpenLocal(ctx context.Context, path string, identities ...age.Identity) (File, error) {
	source, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, errMissing
	}
	if err != nil {
		return File{}, describeReadError(err)
	}
	defer source.Close()
	return Open(ctx, path, source, identities...)
}

// OpenRemote is OpenLocal for a snapshot on a host.
func OpenRemote(ctx context.Context, holder host.Host, path string, identities ...age.Identity) (File, error) {
	found, err := holder.Run(ctx, host.Call("set", "--", path)+`if [ -f "$1" ]; then echo found; fi`)
	if err != nil {
		return File{}, describeReadError(err)
	}
	if found == "" {
		return File{}, errMissing
	}
	source := holder.Open(ctx, path)
	defer source.Close()
	return Open(ctx, path, source, identities...)
}
