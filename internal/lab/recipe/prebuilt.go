package recipe

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/lab/command"
)

// A prebuilt is a set of programs that the lab does not compile. They come from
// conda-forge where there is micromamba, and otherwise from their makers.
type prebuilt struct {
	conda    []string // each PACKAGE=VERSION
	programs []string
	// upstream gives the URLs of a program, or of an archive with it, and of its checksum file.
	upstream func(program string) (file, sums string)
}

// into puts the programs in dir/bin.
func (p prebuilt) into(ctx context.Context, dir string) error {
	get := p.fromUpstream
	if onPath("micromamba") {
		prefix := filepath.Join(dir, "conda")
		defer os.RemoveAll(prefix)
		if err := condaInstall(ctx, prefix, append([]string{"--no-deps"}, p.conda...)...); err != nil {
			return err
		}
		get = func(_ context.Context, program string) ([]byte, error) {
			return os.ReadFile(filepath.Join(prefix, "bin", program))
		}
	}
	for _, program := range p.programs {
		data, err := get(ctx, program)
		if err != nil {
			return err
		}
		if err := writeFile(filepath.Join(dir, "bin", program), data, 0o755); err != nil {
			return err
		}
	}
	return nil
}

func condaInstall(ctx context.Context, prefix string, args ...string) error {
	// micromamba wants to make the folder itself.
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	create := []string{
		"create",
		"--quiet",
		"--yes",
		"--override-channels",
		"--channel",
		"conda-forge",
		"--prefix",
		prefix,
	}
	return command.Run(ctx, "micromamba", append(create, args...)...)
}

func (p prebuilt) fromUpstream(ctx context.Context, program string) ([]byte, error) {
	fileURL, sumsURL := p.upstream(program)
	sums, err := httpGet(ctx, sumsURL)
	if err != nil {
		return nil, err
	}
	data, err := httpGet(ctx, fileURL)
	if err != nil {
		return nil, err
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(data)); !strings.Contains(string(sums), sum) {
		return nil, fmt.Errorf("%s has SHA-256 %s, which %s does not list", fileURL, sum, sumsURL)
	}
	if strings.HasSuffix(fileURL, ".tar.gz") {
		unpack := exec.CommandContext(ctx, "tar", "-xzO", "--wildcards", "*/"+program)
		unpack.Stdin = bytes.NewReader(data)
		return command.Output(unpack)
	}
	if path.Ext(fileURL) != ".zip" {
		return data, nil
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", fileURL, err)
	}
	return fs.ReadFile(archive, program)
}

func httpGet(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, resp.Status)
	}
	return io.ReadAll(resp.Body)
}
