package cluster_test

import (
	"encoding/json"
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// These are lines as the programs print them.
const (
	kubeletVersionLine = "Kubernetes v1.34.3\n"
	stoppedAtThePort   = `E1229 07:12:45.451326   28192 run.go:72] "command failed" err="failed to validate ` +
		`kubelet configuration, error: ` +
		`invalid configuration: healthzPort (--healthz-port) 99999 must be between 1 and 65535, inclusive, path: ` +
		`&TypeMeta{Kind:,APIVersion:,}"` + "\n"
	ignoredMaxPod = `I1229 07:12:45.708195   28212 codec.go:102] "Using lenient decoding as strict decoding failed" ` +
		`err="strict decoding error: unknown field \"maxPod\""` + "\n"
)

func (s *scene) answer(name, question, output string) {
	snapshot := s.host(name)
	snapshot.Answers = map[string]host.Answer{question: {Output: output, OK: true}}
	s.Hosts[route(name)] = snapshot
}

func TestBadSettingsAreRefusedBeforeAnyChange(t *testing.T) {
	checkPlane(t, []example{{
		name: "a misspelt flag of the API server",
		change: func(s *scene) {
			s.servers.HostConfigChanged = true
			s.plane.ExtraArgs = map[kubeadm.Component]map[string]string{kubeadm.APIServer: {"event-tll": "2h"}}
			s.answer("h1", "settings of kube-apiserver", "Error: unknown flag: --event-tll\n")
		},
		refusals: lines{"prod: kube-apiserver v1.34.3 rejects its settings: unknown flag: --event-tll"},
	}})
	checkPool(t, []example{{
		name: "a misspelt field of a pool's kubelets",
		change: func(s *scene) {
			s.workers.HostConfigChanged = true
			s.pool.Kubelet.ExtraConfig = map[string]json.RawMessage{"maxPod": json.RawMessage("3")}
			s.answer("h4", "settings of kubelet", kubeletVersionLine+ignoredMaxPod+stoppedAtThePort)
		},
		refusals: lines{`workers: kubelet v1.34.3 would ignore a setting of extra_config: unknown field "maxPod"`},
	}})
}
