package settingscheck

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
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

func TestKubeletAnswers(t *testing.T) {
	for _, c := range []struct {
		name, output string
		unknown      bool
		objections   []string
	}{
		{name: "good settings stop only at the invalid port", output: kubeletVersionLine + stoppedAtThePort},
		{
			name: "and so with a log in JSON",
			output: kubeletVersionLine + `{"ts":1798528368020.0613,"caller":"cli/run.go:72","msg":"command ` +
				`failed","err":"failed to validate kubelet ` +
				`configuration, error: invalid configuration: healthzPort (--healthz-port) 99999 must be between ` +
				`1 and 65535, inclusive, path: &TypeMeta{}"}`,
		},
		{
			name: "a misspelt field", output: kubeletVersionLine + ignoredMaxPod + stoppedAtThePort,
			objections: []string{`would ignore a setting of extra_config: unknown field "maxPod"`},
		},
		{
			name: "a misspelt flag",
			output: kubeletVersionLine + `E1229 07:12:47.008327   28274 run.go:72] "command failed" ` +
				`err="failed to parse kubelet flag: unknown flag: --nope"`,
			objections: []string{"rejects its settings: failed to parse kubelet flag: unknown flag: --nope"},
		},
		{
			name: "a wrong value, but not a threshold that depends on the disk",
			output: kubeletVersionLine + `E1229 07:12:46.660588   28254 run.go:72] "command failed" err="failed ` +
				`to validate kubelet configuration, error: [` +
				`invalid configuration: healthzPort (--healthz-port) 99999 must be between 1 and 65535, ` +
				`inclusive, invalid configuration: ` +
				`imageGCLowThresholdPercent (--image-gc-low-threshold) 90 must be less than ` +
				`imageGCHighThresholdPercent (--image-gc-high-threshold) 85, ` +
				`invalid configuration: maxPods (--max-pods) -1 must not be a negative number], path: ` +
				`&TypeMeta{Kind:,APIVersion:,}"`,
			objections: []string{"rejects its settings: maxPods (--max-pods) -1 must not be a negative number"},
		},
		{
			name: "an unknown feature gate",
			output: kubeletVersionLine + "panic: failed to merge, error: unrecognized feature gate: " +
				"Nope\n\ngoroutine 1 [running]:\n",
			objections: []string{"rejects its settings: panic: failed to merge, error: unrecognized feature gate: " +
				"Nope"},
		},
		{
			name:    "another version cannot answer",
			output:  "Kubernetes v1.33.4\n" + ignoredMaxPod + stoppedAtThePort,
			unknown: true,
		},
		{
			name:    "a kubelet that did not run has not agreed",
			output:  kubeletVersionLine + "timeout: failed to run command 'chroot'\n",
			unknown: true,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := parseKubeletAnswer(c.output, compat.MustParse("1.34.3"))
			assert.Equal(t, result.known, !c.unknown)
			assert.DeepEqual(t, result.objections, c.objections)
		})
	}
}

func TestFlagsAnswers(t *testing.T) {
	for _, c := range []struct {
		name, output string
		unknown      bool
		objections   []string
	}{
		{
			name:   "good flags",
			output: "Flag --cloud-config has been deprecated, it will be removed\nKubernetes v1.34.3\n",
		},
		{
			name: "a misspelt flag", output: "Error: unknown flag: --event-tll\nUsage:\n  kube-apiserver [flags]\n",
			objections: []string{"rejects its settings: unknown flag: --event-tll"},
		},
		{
			name: "a flag with no effect",
			output: "Flag --insecure-port has been deprecated, This flag has no effect now and will be " +
				"removed in v1.24.\nKubernetes v1.22.4\n",
			objections: []string{"would ignore --insecure-port, which has no effect in this version"},
		},
		{
			name:    "a container that did not start has not agreed",
			output:  "ctr: failed to create shim task\n",
			unknown: true,
		},
		{name: "nor has a host without the image", unknown: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := parseFlagsAnswer(c.output)
			assert.Equal(t, result.known, !c.unknown)
			assert.DeepEqual(t, result.objections, c.objections)
		})
	}
}
