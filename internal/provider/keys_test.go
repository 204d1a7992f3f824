package provider

import (
	"testing"
)

func TestBadSettingsOfKeysAreErrors(t *testing.T) {
	const key = "YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWE="
	for _, c := range []struct {
		name, kind, at, text string
		to                   object
	}{
		{name: "a rotation with no phase", kind: etcdResource, at: "rotation", text: "both id and phase",
			to: object{"rotation": object{"id": "a"}}},
		{name: "a command that ships unsealed snapshots", kind: etcdResource, at: "backup", text: "ship_unsealed",
			to: object{"backup": object{"after_command": "true"}}},
		{name: "a write-only one that does", kind: etcdResource, at: "backup", text: "ship_unsealed",
			to: object{"backup": object{"after_command_wo": "true", "after_command_wo_version": 1}}},
		{name: "a recipient that is none", kind: etcdResource, at: "backup.encrypt_to", text: "not an age recipient",
			to: object{"backup": object{"encrypt_to": []any{"age1short"}}}},
		{name: "a short key", kind: planeResource, at: "secrets_encryption.key_wo", text: "32 bytes",
			to: object{"secrets_encryption": object{"key_wo": "c2hvcnQ=", "key_wo_version": 1}}},
		{name: "a key with no version", kind: planeResource, at: "secrets_encryption", text: "key_wo_version",
			to: object{"secrets_encryption": object{"key_wo": key}}},
		{name: "a key beside an own file", kind: planeResource, at: "secrets_encryption", text: "Take the flag",
			to: object{
				"secrets_encryption": object{"key_wo": key, "key_wo_version": 1},
				"extra_args":         object{"api_server": object{"encryption-provider-config": "/any"}},
			}},
	} {
		t.Run(c.name, func(t *testing.T) {
			tf := newTerraform(t)
			expectError(t, tf.validate(c.kind, tf.example(c.kind).with(c.to)), c.at, c.text)
		})
	}
}

func TestAPlanRefusesAPhaseOutOfOrder(t *testing.T) {
	for _, kind := range []string{etcdResource, planeResource} {
		tf := newTerraform(t)
		config := tf.example(kind)
		dropping := config.with(object{"rotation": object{"id": "a", "phase": "drop"}})
		_, diags := tf.plan(kind, tf.create(kind, config), dropping)
		expectError(t, diags, "rotation", "has not begun")
	}
}
