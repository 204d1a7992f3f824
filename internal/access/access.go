// Package access turns a ref or a kubeconfig into a connection to a cluster's API, and a ref into a kubeconfig.
package access

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// Target is a cluster of Slipway's, or else any other, by its kubeconfig.
type Target struct {
	Ref                     *cluster.Ref
	KubeconfigPath, Context string
	// Karmada is set when the target is not that cluster, but a Karmada in it.
	Karmada *Karmada
}

// UnreachableError means that the target is well described, and does not answer.
type UnreachableError struct{ Reason string }

func (e *UnreachableError) Error() string { return e.Reason }

// Connect goes through SSH for a ref, and directly for a kubeconfig.
func (t Target) Connect(ctx context.Context, connector *host.Connector) (*kube.Client, error) {
	if t.Karmada != nil {
		return t.connectKarmada(ctx, connector)
	}
	if t.Ref == nil {
		return t.load()
	}
	connection, err := t.Ref.Connect(ctx, connector)
	if err != nil {
		return nil, err
	}
	if connection.Problem != "" {
		return nil, &UnreachableError{Reason: connection.Problem}
	}
	return connection.Client(), nil
}

func (t Target) load() (*kube.Client, error) {
	path, err := remote.ExpandHome(t.KubeconfigPath)
	if err != nil {
		return nil, err
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	// current-context is not used: it follows whatever its owner last worked on, which a pipeline must not.
	names, name := slices.Sorted(maps.Keys(file.Contexts)), t.Context
	switch {
	case len(names) == 0:
		return nil, fmt.Errorf("%s has no context", path)
	case name == "" && len(names) == 1:
		name = names[0]
	case name == "":
		return nil, fmt.Errorf("%s has several contexts; set context to one of %s", path, strings.Join(names, ", "))
	case file.Contexts[name] == nil:
		return nil, fmt.Errorf("%s has no context %q; it has %s", path, name, strings.Join(names, ", "))
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, nil).
		ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return kube.New(config)
}
