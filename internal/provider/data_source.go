package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
)

// source is what every data source has.
type source struct{ adapter.Configured }

func (s *source) Configure(_ context.Context, request datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	s.SetSession(request.ProviderData)
}
