package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// The kinds of what a probe plans.
const (
	FindingNoAnswer   converge.FindingKind = "no-answer"
	FindingOnlyInside converge.FindingKind = "answers-only-inside"
	StepAwaitAnswer   converge.StepKind    = "await-answer"
)

// HTTPProbe is a GET along the path that users take.
type HTTPProbe struct {
	URL string
	TLS *tls.Config
	// Accept judges the body of a 200, and Expected names what it wants.
	Accept   func(body []byte) bool
	Expected string
}

// ProbeResult is the outcome of a probe. Its zero value plans nothing.
type ProbeResult struct {
	Err error
	// OnlyInside is set when the URL answers from the cluster's hosts, but not from this machine.
	OnlyInside bool
}

var errWrongAnswer = errors.New("something else answers")

// Probe asks from this machine first.
// Behind a bastion there may be no route, and it then asks from a control-plane host.
func (p HTTPProbe) Probe(ctx context.Context, scope access.Scope) ProbeResult {
	direct := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: p.TLS}
	err := p.get(ctx, direct)
	if err == nil || errors.Is(err, errWrongAnswer) {
		return ProbeResult{Err: err}
	}
	if p.get(ctx, &http.Transport{DialContext: scope.DialInside, TLSClientConfig: p.TLS}) != nil {
		return ProbeResult{Err: err}
	}
	// It may only just have come up.
	return ProbeResult{OnlyInside: p.get(ctx, direct) != nil}
}

func (p HTTPProbe) get(ctx context.Context, transport *http.Transport) error {
	const timeout, mostBytes = 5 * time.Second, 1 << 20
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: transport, Timeout: timeout}).Do(request)
	if err != nil {
		// Only the end of the error is kept. The rest has a port that changes from plan to plan.
		cause := kube.Cause(err)
		return errors.New(strings.TrimSpace(cause[strings.LastIndex(cause, ": ")+1:]))
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, mostBytes)) // Accept judges what has come.
	if response.StatusCode != http.StatusOK || !p.Accept(body) {
		return fmt.Errorf("%w, with %s and not with %s", errWrongAnswer, response.Status, p.Expected)
	}
	return nil
}

// Plan reports a URL that does not answer, and waits for it: a NodePort opens a moment after its pod is ready.
func (r ProbeResult) Plan(subject access.Subject, url, next string, await func(context.Context) error) converge.Plan {
	if r.Err == nil {
		return converge.Report(r.Warnings(subject, url)...)
	}
	text := "does not answer at " + url + ": " + r.Err.Error()
	finding := subject.Finding(converge.Repairable, FindingNoAnswer, text, next)
	return Repair(finding, subject.Step(StepAwaitAnswer, "wait for "+url, await))
}

// Warnings has one for a URL that answers only from inside.
func (r ProbeResult) Warnings(subject access.Subject, url string) []converge.Finding {
	if !r.OnlyInside {
		return nil
	}
	text := "answers at " + url + " from the cluster's hosts, but not from this machine"
	return []converge.Finding{subject.Warning(FindingOnlyInside, text, "")}
}
