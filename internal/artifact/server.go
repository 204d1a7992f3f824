package artifact

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// server is upstream, or a mirror of it.
type server struct {
	mirror *url.URL // nil for upstream
	client http.Client
	// userURL is set for a URL that the user gave, to which hints about versions and mirrors do not apply.
	userURL bool
}

func newServer(mirror *url.URL, client *http.Client) *server {
	s := &server{mirror: mirror}
	if client != nil {
		s.client = *client
	}
	if s.client.CheckRedirect == nil {
		s.client.CheckRedirect = checkRedirect
	}
	return s
}

var errRedirect = errors.New("refused a redirect")

// checkRedirect keeps to HTTPS once there, since TLS is all that vouches for a checksum.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return fmt.Errorf("%w from HTTPS to plain HTTP", errRedirect)
	}
	if len(via) >= 10 {
		return fmt.Errorf("%w after 10 requests", errRedirect)
	}
	// Go would tell the next host our URL, with any token in its query.
	next.Header.Del("Referer")
	return nil
}

func (s *server) url(file string) *url.URL {
	if s.mirror == nil {
		host, path, _ := strings.Cut(file, "/")
		return &url.URL{Scheme: "https", Host: host, Path: "/" + path}
	}
	return s.mirror.JoinPath(file)
}

func (s *server) locate(file string) string {
	u := s.url(file)
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	return u.String()
}

func (s *server) open(ctx context.Context, file string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url(file).String(), nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	request.Header.Set("User-Agent", "terraform-provider-slipway")
	// Otherwise Go unzips a .tar.gz that a server labels as gzip-encoded, and the checksum fails.
	request.Header.Set("Accept-Encoding", "identity")

	response, err := s.client.Do(request)
	if err != nil {
		if errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, errRedirect) {
			return nil, withoutURL(err)
		}
		return nil, transient{withoutURL(err)}
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, s.statusError(response.StatusCode)
	}
	return body{response.Body}, nil
}

func (s *server) statusError(code int) error {
	status := fmt.Errorf("HTTP %d %s", code, http.StatusText(code))
	switch {
	case code == http.StatusRequestTimeout, code == http.StatusTooManyRequests, code >= 500:
		return transient{status}
	case s.userURL:
		return status
	case code == http.StatusNotFound && s.mirror != nil:
		return fmt.Errorf("%w; this version probably does not exist, or the mirror lacks it", status)
	case code == http.StatusNotFound:
		return fmt.Errorf("%w; this version probably does not exist", status)
	case s.mirror != nil && (code == http.StatusUnauthorized || code == http.StatusForbidden):
		return fmt.Errorf("%w; check the credentials in the mirror's URL", status)
	}
	return status
}

// withoutURL strips the URL, and so any credentials, from an error of net/http.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// body marks a broken connection as worth another try, unlike a full disk.
type body struct{ io.ReadCloser }

func (b body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = transient{fmt.Errorf("the download was cut short: %w", err)}
	}
	return n, err
}
