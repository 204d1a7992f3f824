package recipe

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/lab/oci"
)

// A download is a release file, with the checksum file that upstream publishes beside it.
type download struct {
	url      string
	sums     string // the checksum file's name
	sumStyle func(sum, name string) string
}

func bareSum(sum, _ string) string { return sum }

func bareSumLine(sum, _ string) string { return sum + "\n" }

func sha256sumLine(sum, name string) string { return sum + "  " + name + "\n" }

// clearSignedSum has the shape of a list signed with `gpg --clear-sign`, but no real signature.
func clearSignedSum(sum, name string) string {
	return "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n" + sha256sumLine(sum, name) +
		"-----BEGIN PGP SIGNATURE-----\n\nbm90IHNpZ25lZA==\n-----END PGP SIGNATURE-----\n"
}

func githubRelease(repository, tag, name string) string {
	return "https://github.com/" + repository + "/releases/download/" + tag + "/" + name
}

// publishProgram serves dir/bin/PROGRAM as it is.
func (d download) publishProgram(dir, program string) error {
	data, err := os.ReadFile(filepath.Join(dir, "bin", program))
	if err != nil {
		return err
	}
	return d.publish(dir, data)
}

// publishArchive serves all of dir/bin as a gzipped tar archive, each name after prefix.
func (d download) publishArchive(dir, prefix string) error {
	programs, err := os.ReadDir(filepath.Join(dir, "bin"))
	if err != nil {
		return err
	}
	files := oci.Layer{}
	for _, p := range programs {
		files[prefix+p.Name()] = oci.File{Source: filepath.Join(dir, "bin", p.Name())}
	}
	if prefix == "./" {
		files["."] = oci.File{}
	}
	archive, err := gzipped(files)
	if err != nil {
		return err
	}
	return d.publish(dir, archive)
}

func gzipped(files oci.Layer) ([]byte, error) {
	var archive bytes.Buffer
	zw, err := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	if err := files.WriteTar(zw); err != nil {
		return nil, err
	}
	err = zw.Close()
	return archive.Bytes(), err
}

func (d download) publish(dir string, data []byte) error {
	file := filepath.Join(dir, "www", strings.TrimPrefix(d.url, "https://"))
	if err := writeFile(file, data, 0o644); err != nil {
		return err
	}
	sums := d.sumStyle(fmt.Sprintf("%x", sha256.Sum256(data)), path.Base(d.url))
	return writeFile(filepath.Join(filepath.Dir(file), d.sums), []byte(sums), 0o644)
}

func writeFile(name string, data []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, data, mode)
}
