package access

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Question is a GET along the path that users take.
type Question struct {
	URL string
	TLS *tls.Config
	// Accept judges the body of a 200, and Expected names what it wants.
	Accept   func(body []byte) bool
	Expected string
}

var errWrongAnswer = errors.New("something else answers")

// Ask goes the user's own way first. Behind a bastion there may be none from here, and it then asks from a control-plane host.
func (s Scope) Ask(ctx context.Context, q Question) (onlyInside bool, err error) {
	direct := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: q.TLS}
	if err = q.put(ctx, direct); err == nil || errors.Is(err, errWrongAnswer) {
		return false, err
	}
	if q.put(ctx, &http.Transport{DialContext: s.DialInside, TLSClientConfig: q.TLS}) != nil {
		return false, err
	}
	// It may only just have come up.
	return q.put(ctx, direct) != nil, nil
}

func (q Question) put(ctx context.Context, transport *http.Transport) error {
	const patience, longest = 5 * time.Second, 1 << 20
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, q.URL, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: transport, Timeout: patience}).Do(request)
	if err != nil {
		// What comes before is addresses, with a port that changes from plan to plan.
		cause := kube.Cause(err)
		return errors.New(strings.TrimSpace(cause[strings.LastIndex(cause, ": ")+1:]))
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(
		io.LimitReader(response.Body, longest),
	); response.StatusCode != http.StatusOK ||
		!q.Accept(body) {
		return fmt.Errorf("%w, with %s and not with %s", errWrongAnswer, response.Status, q.Expected)
	}
	return nil
}
