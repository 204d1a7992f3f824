package kube

import (
	"errors"
	"fmt"
	"io"
	"net/http"
)

// maxResponseBytes bounds each answer of an API server. Lists are read in pages, which are far smaller.
const maxResponseBytes = 128 << 20

// LimitResponses makes the reading of any response body fail once it passes limit, a whole number of MiB.
func LimitResponses(next http.RoundTripper, limit int64) http.RoundTripper {
	return limitedTransport{next: next, limit: limit}
}

type limitedTransport struct {
	next  http.RoundTripper
	limit int64
}

// RoundTrip implements http.RoundTripper.
func (t limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = limitedBody{http.MaxBytesReader(nil, response.Body, t.limit)}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport, to close its idle connections.
func (t limitedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// limitedBody rewords MaxBytesReader's error, which speaks of a request.
type limitedBody struct{ io.ReadCloser }

func (b limitedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = fmt.Errorf("the server's answer is larger than the limit of %d MiB", tooLarge.Limit>>20)
	}
	return n, err
}
