package chart

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"helm.sh/helm/v3/pkg/provenance"
)

// Archive is a packaged chart as it has been read or downloaded.
type Archive struct {
	// Name is its file's, under which its signature lists it.
	Name    string
	Content []byte
	// Signature is its provenance file. It is read only where there is a keyring.
	Signature []byte
	// warning is about a fault of its repository that Helm lets pass too.
	warning string
}

// Load returns the chart. With a keyring, it must be signed by one of the keys in that file.
func (a Archive) Load(keyring string) (*Chart, error) {
	if keyring != "" {
		if err := a.verify(keyring); err != nil {
			return nil, fmt.Errorf("check the signature of %s: %w", a.Name, err)
		}
	}
	loaded, err := FromArchive(a.Content)
	if err == nil {
		loaded.Warning = a.warning
	}
	return loaded, err
}

func (a Archive) verify(keyring string) error {
	trusted, err := provenance.NewFromKeyring(keyring, "")
	if err != nil {
		return fmt.Errorf("%s is not what gpg --export writes without --armor: %w", keyring, err)
	}
	return inTempFile(a.Name, a.Content, func(file string) error {
		if err := os.WriteFile(file+".prov", a.Signature, 0o600); err != nil {
			return err
		}
		_, err := trusted.Verify(file, file+".prov")
		return err
	})
}

func readSignedArchive(path string) (Archive, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return Archive{}, fmt.Errorf("%s is a folder, which has no signature; sign it with helm package --sign", path)
	}
	content, err := os.ReadFile(path)
	signature, signatureErr := os.ReadFile(path + ".prov")
	return Archive{Name: filepath.Base(path), Content: content, Signature: signature}, cmp.Or(err, signatureErr)
}
