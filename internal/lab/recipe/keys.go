package recipe

import (
	"context"
	"crypto/ed25519"
	"path/filepath"

	"github.com/slipway/terraform-provider-slipway/internal/lab/keys"
	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
	"github.com/slipway/terraform-provider-slipway/internal/lab/store"
)

func credentials() *store.Part {
	return &store.Part{
		Name: "keys", Title: "the lab's CA and SSH key",
		Build: func(_ context.Context, dir string) error {
			in := func(published string) string { return filepath.Join(dir, filepath.Base(published)) }
			if err := keys.WriteCA(in(layout.CACert()), in(layout.CAKey())); err != nil {
				return err
			}
			_, key, err := ed25519.GenerateKey(nil)
			if err != nil {
				return err
			}
			return keys.WriteSSH(in(layout.SSHKey()), key)
		},
	}
}
