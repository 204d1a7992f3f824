package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A source holds files under their upstream host and path.
type source interface {
	open(ctx context.Context, file string) (io.ReadCloser, error)
	// locate tells where a file is, with no credentials.
	locate(file string) string
}

var (
	// "user:password@host/path", or the same after a mistyped scheme.
	looksLikeLogin = regexp.MustCompile(`^(?i:https?:|[^/\\]{2,}:.*@)`)
	// An "@" after the host comes of a password with a bare "/", "?" or "#", part of which would pass for the host.
	brokenLogin = regexp.MustCompile(`://.*[/?#].*@`)
)

// CheckSource reports whether text is fit for Options.Source. It touches nothing.
func CheckSource(text string) error {
	_, err := newSource(text, nil)
	return err
}

func newSource(text string, client *http.Client) (source, error) {
	if text == "" {
		return newServer(nil, client), nil
	}
	if !strings.Contains(text, "://") && !looksLikeLogin.MatchString(text) {
		dir, err := filepath.Abs(text)
		return folder(dir), err
	}
	mirror, err := url.Parse(text)
	if err != nil || (mirror.Scheme != "http" && mirror.Scheme != "https") || mirror.Host == "" ||
		brokenLogin.MatchString(text) {
		// Neither the text nor the parser's error is shown: they may hold a password.
		return nil, errors.New("the artifact source must be a folder or an http:// or https:// URL, " +
			"with any special characters in its password or path percent-encoded")
	}
	return newServer(mirror, client), nil
}

type folder string

func (f folder) locate(file string) string { return filepath.Join(string(f), filepath.FromSlash(file)) }

func (f folder) open(_ context.Context, file string) (io.ReadCloser, error) {
	r, err := os.Open(f.locate(file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no such file; copy it there from https://%s", file)
	}
	return r, err
}
