package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// AddonState is an add-on's objects as they are and as they were installed, as JSON by kind and name.
type AddonState struct {
	Live, Installed map[string]string
	// Inputs is the digest of those that it was installed from. It is empty when there is no copy.
	Inputs string
	Format int
}

// addonFormat is the newest format of an add-on's copy that this version reads, and the one that it writes.
const addonFormat = 1

func (a addon) copyObject() kube.Object {
	return kube.Object{Kind: "ConfigMap", Name: "slipway-addon-" + strings.ToLower(a.name)}
}

func (a addon) read(ctx context.Context, client *kube.Client) (AddonState, error) {
	all := append([]kube.Object{a.copyObject()}, a.objects...)
	essences := make([]string, len(all))
	var group errgroup.Group
	for i, object := range all {
		group.Go(func() (err error) {
			essences[i], err = client.Essence(ctx, object)
			return err
		})
	}
	state := AddonState{Live: map[string]string{}}
	if err := group.Wait(); err != nil {
		return state, err
	}
	for i, object := range a.objects {
		state.Live[object.String()] = essences[i+1]
	}
	var stored corev1.ConfigMap
	if json.Unmarshal([]byte(essences[0]), &stored) == nil &&
		json.Unmarshal([]byte(stored.Data["objects"]), &state.Installed) == nil {
		state.Inputs = stored.Data["inputs"]
	}
	state.Format, _ = strconv.Atoi(stored.Data["format"])
	return state, nil
}

func (a addon) keepCopy(ctx context.Context, client *kube.Client) error {
	state, err := a.read(ctx, client)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(state.Live)
	if err != nil {
		return err
	}
	return client.Put(ctx, toYAML(corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{
			APIVersion: "v1",
			Kind:       "ConfigMap",
		},
		ObjectMeta: metav1.ObjectMeta{Name: a.copyObject().Name},
		Data: map[string]string{
			"format":  strconv.Itoa(addonFormat),
			"inputs":  shortDigest(a.inputs),
			"objects": string(encoded),
		},
	}))
}

// problem says how one object differs from its copy, or is empty.
func (s AddonState) problem(object kube.Object) string {
	live, installed := s.Live[object.String()], s.Installed[object.String()]
	switch {
	case installed == "":
		return ""
	case live == "":
		return object.String() + " is missing"
	}
	have, want := configdiff.YAML(live), configdiff.YAML(installed)
	for _, list := range []configdiff.List{have, want} {
		// Labels may be anyone's, and an autoscaler may set any number of replicas but none.
		maps.DeleteFunc(list, func(key, _ string) bool {
			return strings.HasPrefix(key, "metadata.") || key == "spec.replicas" && s.scaled(object)
		})
	}
	shown := func(key string) bool {
		return key == "spec.replicas" || strings.HasSuffix(key, "].image") || strings.HasPrefix(key, "--run-")
	}
	if difference := configdiff.Explain(have, want, shown); difference != "" {
		return object.String() + ": " + difference
	}
	return ""
}

func (s AddonState) scaled(object kube.Object) bool {
	return configdiff.YAML(s.Live[object.String()])["spec.replicas"] != "0"
}
