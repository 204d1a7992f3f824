package release

import (
	"context"
	"errors"
	"reflect"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// learnSecret asks once, so that a generated value stays the same throughout a run.
func (r *Release) learnSecret(ctx context.Context, client *kube.Client, previous chart.Values) (err error) {
	if r.secret == nil && r.Inputs != nil && r.Inputs.Secret != nil {
		r.secret, err = r.Inputs.Secret(ctx, client, previous)
	}
	return err
}

func (r *Release) redact(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(chart.Redact(err.Error(), r.secret))
}

// explainRenderFailure gives the failure's text only if that does not depend on the secret values.
// A template can encode a value in any way, so it renders again with placeholders, and compares the two texts.
func (r *Release) explainRenderFailure(c *Candidate, o Observed, failure error) string {
	if len(r.secret) == 0 {
		return failure.Error()
	}
	text := chart.Redact(failure.Error(), r.secret)
	placeholders := chart.Placeholders(r.secret)
	again := r.render(&Candidate{chart: c.chart, values: chart.Merge(r.Values, placeholders)}, o)
	if again != nil && chart.Redact(again.Error(), placeholders) == text {
		return text
	}
	return c.chart.FileNamedIn(
		failure.Error(),
	) + " fails with the secret values; the cause is left out, since it may quote one"
}

// SecretsChanged reports whether the secret values that are given differ from those of the deployed revision.
func (r *Release) SecretsChanged(ctx context.Context) (bool, error) {
	client, history, err := ConnectAndReadHistory(ctx, r.Scope, r.Namespace, r.Name)
	if err != nil || r.outdated(history) != "" {
		return false, err
	}
	deployed := history.Last().Config
	if err := r.learnSecret(ctx, client, deployed); err != nil {
		return false, err
	}
	return !reflect.DeepEqual(chart.Merge(r.Values, r.secret), chart.Merge(nil, deployed)), nil
}

// ConnectAndReadHistory is for a caller that needs no discovery.
func ConnectAndReadHistory(
	ctx context.Context,
	site access.Scope,
	namespace, name string,
) (*kube.Client, History, error) {
	client, err := site.Connect(ctx, site.Connector)
	if err != nil {
		return nil, nil, err
	}
	history, err := ReadHistory(client, namespace, name)
	return client, history, err
}
