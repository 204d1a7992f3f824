package cluster_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/encryption"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/rotation"
)

func encryptionKey(version int64, letter string) encryption.Key {
	secret := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
	return encryption.Key{Version: version, Secret: secret}
}

func (s *scene) rotate(from, to rotation.Phase) {
	if from != "" {
		s.Store.Record.Rotation = rotation.State{ID: "a", Phase: from}
	}
	s.plane.Rotation, s.servers.HostConfigChanged = rotation.State{ID: "a", Phase: to}, true
}

func (s *scene) encryptWith(key encryption.Key) {
	s.plane.EncryptionKey, s.servers.HostConfigChanged = key, true
}

func hasStep(plan converge.Plan, kind converge.StepKind) bool {
	isOfKind := func(step converge.Step) bool { return step.Kind == kind }
	return slices.ContainsFunc(slices.Concat(plan.Stages...), isOfKind)
}

func TestNoKeyChangesWhereThatWouldShutSomethingOut(t *testing.T) {
	checkPlane(t, []example{
		{
			name:     "a phase out of order",
			change:   func(s *scene) { s.rotate("", rotation.Switch) },
			refusals: lines{"prod: the rotation \"a\" has not begun*"},
		},
		{
			name:     "a worker is down",
			change:   func(s *scene) { s.rotate("", rotation.Trust); setReady(s.node("h5"), false) },
			refusals: lines{"h5: is down, and would miss the change of the keys"},
		},
		{
			name: "a pool lags",
			change: func(s *scene) {
				s.rotate(rotation.Trust, rotation.Switch)
				s.API.CA += s.Store.CA
			},
			refusals: lines{"prod: these nodes have not followed the last phase: h4, h5"},
		},
		{
			name: "another key under the same version",
			change: func(s *scene) {
				s.Store.Record.Encryption = []encryption.KeyID{encryptionKey(1, "a").ID()}
				s.encryptWith(encryptionKey(1, "b"))
			},
			refusals: lines{"prod: key_wo is not the key*"},
		},
		{
			name: "a key of the Secrets that no server has",
			change: func(s *scene) {
				s.Store.Record.Encryption = []encryption.KeyID{encryptionKey(1, "a").ID()}
				s.encryptWith(encryptionKey(2, "b"))
			},
			refusals: lines{"prod: etcd has Secrets under the key of version 1, which no server has"},
		},
	})
}

func TestTheControllerManagersGetTheirOwnSignerBeforeThereAreTwoCAs(t *testing.T) {
	s := recorded(t)
	s.rotate("", rotation.Trust)
	plan := s.comparePlane()
	assert.Assert(t, hasStep(plan, staticpod.StepRender) && !hasStep(plan, controlplane.StepChangeKeys), stagesOf(plan))
}

func TestAKeyIsUsedOnlyOnceEveryServerHasItAndIsUp(t *testing.T) {
	s, key := recorded(t), encryptionKey(1, "a")
	s.encryptWith(key)
	assert.Assert(t, !hasStep(s.comparePlane(), controlplane.StepEncrypt))
	for _, name := range []string{"h1", "h2", "h3"} {
		keys := encryption.Keys{key}.Text()
		put(s.host(name), host.File{Path: encryption.KeysPath, Content: keys, Mode: host.Private})
	}
	plan := s.comparePlane()
	assert.DeepEqual(t, stagesOf(plan), lines{stage(controlplane.StepEncrypt, "prod")})
	assert.Assert(t, !strings.Contains(converge.FormatFindings(plan.Findings), key.Secret))

	s.crashAPIServer("h2")
	assert.Assert(t, !hasStep(s.comparePlane(), controlplane.StepEncrypt))
}

func TestTheRenewalTimerRestartsNothing(t *testing.T) {
	s := recorded(t)
	s.plane.AutoRenew = true
	plan := s.comparePlane()
	assert.DeepEqual(t, stagesOf(plan), lines{stage(controlplane.StepSetRenewal, "h1", "h2", "h3")})
	assert.Equal(t, len(plan.Impacts()), 0)
}

func TestACertificateThatWasSignedAgainForItsKeyIsNoReasonToRestart(t *testing.T) {
	s := recorded(t)
	file, copied := kubeadm.ServingCert.CertPath, kubeadm.BeforeRenewalDir+"/apiserver.crt"
	digest := func() string { return staticpod.CredentialsDigest(kubeadm.APIServer, s.host("h1"), "") }
	before, files := digest(), s.host("h1").Files
	files[copied] = files[file]
	put(s.host("h1"), host.File{Path: file, Content: files[file].Content + "\n"})
	assert.Equal(t, digest(), before)
	files[file] = s.host("h2").Files[file]
	assert.Assert(t, digest() != before, "a certificate with another key")
}
