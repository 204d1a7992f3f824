package onhosts

import (
	"encoding/json"
	"math"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/controlplane"
	"github.com/slipway/terraform-provider-slipway/internal/encryption"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

const encryptionKey = "secrets_encryption"

var _ adapter.WriteOnlyChecker = controlPlaneModel{}

type encryptionModel struct {
	Key     string `tfsdk:"key_wo"`
	Version int64  `tfsdk:"key_wo_version"`
}

func encryptionBlock() schema.SingleNestedBlock {
	return schema.SingleNestedBlock{
		MarkdownDescription: "Encrypts Secrets in etcd, and so in its snapshots. Adding it, raising the version or " +
			"taking it out rewrites every Secret in one apply, and restarts each API server three times, in turn.",
		Attributes: map[string]schema.Attribute{
			"key_wo": field.WriteOnly("32 random bytes in base64. Keep it for as long as any snapshot from its time: "+
				"only you and the control plane's hosts have it. Required.", check.Parses(encryption.ParseSecret)),
			"key_wo_version": field.IntBetween("Raise it together with a new key. Required.", 1, math.MaxInt32),
		},
	}
}

// key has only its version, unless the model is from the configuration.
func (m encryptionModel) key() encryption.Key {
	secret, _ := encryption.ParseSecret(m.Key) // Its validator has seen any error.
	return encryption.Key{Version: m.Version, Secret: secret}
}

func (m controlPlaneModel) checkEncryption(config adapter.Attributes, diags *diag.Diagnostics) {
	if config[encryptionKey].IsNull() || !config[encryptionKey].IsKnown() {
		return
	}
	at, block := path.Root(encryptionKey), adapter.AttributesOf(config[encryptionKey])
	if block["key_wo"].IsNull() || block["key_wo_version"].IsNull() {
		diags.AddAttributeError(at, "Incomplete "+encryptionKey+" block", "It needs both key_wo and key_wo_version.")
	}
	if _, hasOwnFile := m.ExtraArgs.APIServer[encryption.Flag]; hasOwnFile {
		diags.AddAttributeError(at, "Two configurations of encryption",
			"Take the flag "+encryption.Flag+" and its files block out, in this same edit. "+
				"The apply takes that file's keys from the hosts, and moves every Secret to the new key.")
	}
}

// CheckWriteOnly refuses a wrong key in the plan. In the apply, a restore of etcd would have stopped the API by then.
func (m controlPlaneModel) CheckWriteOnly(baseline json.RawMessage, diags *diag.Diagnostics) {
	key := m.Encryption.key()
	if key.Secret == "" || key.Version == 0 {
		return
	}
	if err := encryption.CheckKey(key.ID(), readBaseline[controlplane.Baseline](baseline).EncryptionKeys); err != nil {
		diags.AddAttributeError(path.Root(encryptionKey), "Wrong encryption key", err.Error())
	}
}
