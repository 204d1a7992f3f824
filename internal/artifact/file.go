package artifact

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

const largestFile = 64 << 20

// CheckURL reports whether text is fit for File. A URL goes into state, so it may hold no secret.
func CheckURL(text string) error {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Host == "":
		return errors.New("this is not an http:// or https:// URL")
	case parsed.User != nil || parsed.RawQuery != "":
		return errors.New("the URL may hold neither a login nor a query, since it is stored in state")
	}
	return nil
}

// File returns what a URL holds, if that has the given SHA-256. It makes no request if the file is cached.
// With no sum it trusts the source, and downloads each time.
func (s *Store) File(ctx context.Context, address, sum string) ([]byte, error) {
	if err := CheckURL(address); err != nil {
		return nil, err
	}
	root, err := s.cacheRoot()
	if err != nil {
		return nil, err
	}
	sum, folder := strings.ToLower(sum), filepath.Join(root, "files")
	cached := filepath.Join(folder, filepath.Base(sum))
	if content, err := os.ReadFile(cached); err == nil && fmt.Sprintf("%x", sha256.Sum256(content)) == sum {
		return content, nil
	}
	src, file, err := s.sourceOf(address)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, fmt.Errorf("making the cache folder: %w", err)
	}
	work, err := os.MkdirTemp(folder, "partial")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(work) }()
	partial := filepath.Join(work, "file")
	got, err := downloader{src, s.limits}.download(ctx, file, partial, largestFile)
	if err != nil {
		return nil, err
	}
	if sum != "" && got != sum {
		return nil, fmt.Errorf("wrong checksum: %s has SHA-256 %s, want %s; the file was discarded", src.locate(file),
			got, sum)
	}
	content, err := os.ReadFile(partial)
	if sum != "" {
		// On Windows this fails while another reads the same file, which is then cached already.
		_ = os.Rename(partial, cached)
	}
	return content, err
}

// sourceOf prefers the configured folder or mirror, which has every file under its upstream host and path.
func (s *Store) sourceOf(address string) (src source, file string, err error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, "", err
	}
	from := cmp.Or(s.options.Source, s.options.Zone.sourceFor(parsed.Host+parsed.Path))
	if from == "" {
		origin := newServer(&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: "/"}, s.options.Client)
		origin.userURL = true
		return origin, parsed.EscapedPath(), nil
	}
	src, err = newSource(from, s.options.Client)
	return src, parsed.Host + parsed.Path, err
}
