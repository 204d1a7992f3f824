package controlplane

import (
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// The kinds of a control plane's own steps. Packages node and staticpod have more.
const (
	StepSaveFormerData    converge.StepKind = "save former data"
	StepMakeKeys          converge.StepKind = "make keys"
	StepIssueCertificates converge.StepKind = "issue certificates"
	StepChangeKeys        converge.StepKind = "change keys"
	StepUpdateCopies      converge.StepKind = "update copies of keys"
	StepEncrypt           converge.StepKind = "change encryption"
	StepSetRenewal        converge.StepKind = "set renewal"
	StepPullImages        converge.StepKind = "pull images"
	StepBeginUpgrade      converge.StepKind = "begin upgrade"
	StepInstallAddon      converge.StepKind = "install add-on"
	StepVirtualIP         converge.StepKind = "virtual IP"
	StepUpdateRecord      converge.StepKind = "update record"
	StepReleaseEtcd       converge.StepKind = "release etcd"
)

// The kinds of a control plane's own findings.
const (
	FindingRecord        converge.FindingKind = "record"
	FindingVersion       converge.FindingKind = "version"
	FindingCertificates  converge.FindingKind = "certificates"
	FindingRotation      converge.FindingKind = "rotation"
	FindingEncryption    converge.FindingKind = "encryption"
	FindingStranded      converge.FindingKind = "stranded nodes"
	FindingMissingImages converge.FindingKind = "missing images"
	FindingVirtualIP     converge.FindingKind = "virtual IP"
	FindingAddon         converge.FindingKind = "add-on"
)
