package chart

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"helm.sh/helm/v3/pkg/repo"
	"k8s.io/client-go/transport"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// The limits of each download: an index, a chart, or a part of an OCI artifact.
const (
	downloadLimit   = 2 * time.Minute
	largestDownload = 128 << 20
)

// newHTTPClient applies those limits. Helm's own client has none on the size.
func newHTTPClient(settings transport.TLSConfig) (*http.Client, error) {
	next, err := transport.New(&transport.Config{TLS: settings, UserAgent: "Helm/3 slipway"})
	return &http.Client{Transport: kube.LimitResponses(next, largestDownload), Timeout: downloadLimit}, err
}

// get sends the entry's credentials only to the entry's own host, unless the entry says otherwise.
func get(ctx context.Context, entry repo.Entry, address string) ([]byte, error) {
	settings := transport.TLSConfig{
		CertFile: entry.CertFile,
		KeyFile:  entry.KeyFile,
		Insecure: entry.InsecureSkipTLSverify,
	}
	if !settings.Insecure {
		settings.CAFile = entry.CAFile
	}
	client, err := newHTTPClient(settings)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	// Some servers send a .tgz with Content-Encoding: gzip. Go would unpack that, unless this header is set.
	request.Header.Set("Accept-Encoding", "identity")
	home, err := url.Parse(entry.URL)
	if err != nil {
		return nil, err
	}
	sameHost := home.Scheme == request.URL.Scheme && home.Host == request.URL.Host
	if entry.Username != "" && entry.Password != "" && (sameHost || entry.PassCredentialsAll) {
		request.SetBasicAuth(entry.Username, entry.Password)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", request.URL.Redacted(), response.Status)
	}
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", request.URL.Redacted(), err)
	}
	return content, nil
}
