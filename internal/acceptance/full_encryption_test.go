//go:build acceptance && full

package acceptance

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"filippo.io/age"
	"gotest.tools/v3/assert"
)

func keyOf(letter string) string {
	return base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
}

func encryptionBlock(key string, version int) string {
	return fmt.Sprintf("secrets_encryption {\nkey_wo = %q\nkey_wo_version = %d\n}\n", key, version)
}

func ownEncryptionFile(version int) string {
	const shape = `files {
  name = "encryption.yaml"
  content_wo = yamlencode({
    apiVersion = "apiserver.config.k8s.io/v1", kind = "EncryptionConfiguration"
    resources = [{ resources = ["secrets"], providers = [
      { secretbox = { keys = [{ name = "mine", secret = %q }] } }, { identity = {} }] }]
  })
  content_wo_version = %d
}
extra_args { api_server = { encryption-provider-config = "/etc/kubernetes/files/encryption.yaml" } }
`
	return fmt.Sprintf(shape, keyOf("m"), version)
}

// expectNoTrace looks for secrets in the state, a saved plan's text, and the markers.
func (w *workspace) expectNoTrace(t *testing.T, host string, secrets ...string) {
	t.Helper()
	text := w.read(t, "terraform.tfstate") + w.must(t, "plan") + on(t, host, "cat /var/lib/slipway/*.json")
	for _, secret := range secrets {
		lacks(t, "the state, the plan and the markers", text, secret)
	}
}

func TestFullKeysEncryption(t *testing.T) {
	all := useHosts(t, "h6", "h7")
	config := layout{members: all[:1], servers: all, plane: ownEncryptionFile(1)}
	w := newWorkspace(t, config)
	w.change(t, config)
	on(t, "h6", "kubectl create secret generic kept --from-literal=a=precious; etcdctl snapshot save /root/own.db")
	expectStored := func(t *testing.T, prefix string) {
		t.Helper()
		contains(t, on(t, "h6", "etcdctl get --print-value-only /registry/secrets/default/kept | head -c 40"), prefix)
		assert.Equal(t, on(t, "h7", "kubectl get secret kept -o jsonpath='{.data.a}' | base64 -d"), "precious")
	}
	expectStored(t, "k8s:enc:secretbox:v1:mine:")
	w.expectNoTrace(t, "h6", keyOf("m"))

	step(t, "an edit of a write-only file is drift", func(t *testing.T) {
		on(t, "h7", "echo '# mine' >>/etc/kubernetes/files/encryption.yaml")
		w.expectDrift(t, "h7: /etc/kubernetes/files/encryption.yaml differs from what is declared")
	})
	step(t, "the user's own file is taken over, also after a kill", func(t *testing.T) {
		config.plane = encryptionBlock(keyOf("a"), 1)
		w.write(t, config)
		struck, out, _ := w.interruptAt(t, applyAll, 0,
			func(_, subject, step string) bool { return subject == "h7" && step == "restart kube-apiserver" }, kill)
		assert.Assert(t, struck, out)
		t.Log(finished(w.change(t, config)))
		expectStored(t, "k8s:enc:secretbox:v1:slipway-1:")
		on(t, "h6", "etcdctl snapshot save /root/first.db")
		on(t, "h6", "! grep -qa -e secretbox:v1:mine -e "+keyOf("a")+" /root/first.db")
		w.expectNoTrace(t, "h6", keyOf("a"))
	})
	step(t, "a wrong key is refused, also at a restore", func(t *testing.T) {
		wrong := config
		wrong.plane, wrong.etcd = encryptionBlock(keyOf("b"), 1), restoreBlock("never", "/root/first.db", "h6")
		w.write(t, wrong)
		w.expectRefusal(t, "key_wo is not the key that the cluster has under key_wo_version 1")
	})
	step(t, "a restore from before the takeover comes out under a new key", func(t *testing.T) {
		config.plane, config.etcd = encryptionBlock(keyOf("b"), 2), restoreBlock("own", "/root/own.db", "h6")
		w.change(t, config)
		expectStored(t, "k8s:enc:secretbox:v1:slipway-2:")
	})
	step(t, "a snapshot whose key is gone is refused before anything stops", func(t *testing.T) {
		for _, name := range all {
			on(t, name, "rm "+clusterPKI+"encryption-keys.json")
		}
		w.expectDrift(t, "prod: no server has the key of version 2 …")
		lacks(t, "the repair", w.repair(t), "restart")
		lost := config
		lost.etcd = restoreBlock("lost", "/root/first.db", "h6")
		w.write(t, lost)
		w.expectRefusal(t, "has Secrets under the key of version 1, which the API servers do not have")
	})
	step(t, "it is undone when it is taken out", func(t *testing.T) {
		config.plane = ""
		w.change(t, config)
		expectStored(t, "Secret")
	})
}

func TestFullKeysSealedBackups(t *testing.T) {
	all := useHosts(t, "h5")
	identity, err := age.GenerateX25519Identity()
	assert.NilError(t, err)
	settings := func(token string, version int) string {
		return fmt.Sprintf(`backup {
  keep = 2
  encrypt_to = [%q]
  after_command_wo = "test ! -e /tmp/offline; : %[2]s; cp \"$SNAPSHOT\" /srv/"
  after_command_wo_version = %[3]d
}
extra_env_wo = { OUR_TOKEN = %[2]q }
extra_env_wo_version = %[3]d
`, identity.Recipient(), token, version)
	}
	config := layout{members: all, etcd: `backup { after_command = "true" }`}
	w := newWorkspace(t, config)
	w.expectFailure(t, "plan", "This would ship unsealed snapshots")
	config.etcd = settings("first-t0ken", 1)
	w.change(t, config)
	const backUp = "sleep 1; systemctl start slipway-etcd-backup"
	count := func(folder string) string { return on(t, "h5", "ls -A "+folder+" | wc -l") }
	on(t, "h5", "etcdctl put value saved; "+backUp)

	step(t, "write-only values reach the host alone, and an edit there is drift", func(t *testing.T) {
		w.expectNoTrace(t, "h5", "first-t0ken")
		on(t, "h5", "sed -i s/first-t0ken/edited/ /etc/etcd.env $(grep -rl first-t0ken /etc/slipway)")
		lines := strings.Join(w.drift(t), "\n")
		contains(t, lines, "/etc/etcd.env", "/etc/slipway/")
		lacks(t, "the drift", lines, "edited\"")
		w.repair(t)
		config.etcd = settings("second-t0ken", 1) + "renew_before = \"700h\""
		lacks(t, "an apply with the same versions", w.change(t, config), "restart")
		on(t, "h5", "! grep -rq second-t0ken /etc/etcd.env /etc/slipway")
		config.etcd = settings("second-t0ken", 2)
		contains(t, w.change(t, config), "restart etcd")
		on(t, "h5", "grep -qa second-t0ken /proc/$(pidof etcd)/environ; grep -rq second-t0ken /etc/slipway")
	})
	step(t, "snapshots that wait are not pruned, and are shipped later", func(t *testing.T) {
		on(t, "h5", "rm /srv/*; touch /tmp/offline; for i in $(seq 10); do ! { "+backUp+"; }; done")
		assert.Equal(t, count("/var/backups/etcd"), "12")
		on(t, "h5", "rm /tmp/offline; "+backUp)
		assert.Equal(t, count("/srv")+" "+count("/var/backups/etcd"), "11 2")
	})
	sealed := on(t, "h5", "ls /srv/*.db.age | tail -n 1")
	step(t, "the age command opens one", func(t *testing.T) {
		on(t, "h5", "! grep -rqa saved /srv /var/backups/etcd")
		feed(t, "h5", "age -d -i - -o /tmp/plain.db "+sealed, identity.String())
		on(t, "h5", "etcdutl snapshot status /tmp/plain.db")
	})
	step(t, "a restore needs the right identity, which no host gets", func(t *testing.T) {
		on(t, "h5", "etcdctl put value later")
		stranger, err := age.GenerateX25519Identity()
		assert.NilError(t, err)
		restore := func(more string) layout {
			block := strings.Replace(restoreBlock("sealed", sealed, "h5"), "}", more+"\n}", 1)
			return layout{members: all, etcd: config.etcd + block}
		}
		w.write(t, restore(""))
		w.expectRefusal(t, "is sealed: give the restore block an identity_wo")
		w.write(t, restore(fmt.Sprintf("identity_wo = %q", stranger)))
		w.expectRefusal(t, "is sealed, and not to the identity")
		w.put(t, "identity.txt", "\ufeff# created: today\r\n"+identity.String()+"\r\n")
		w.change(t, restore(`identity_path = "identity.txt"`))
		assert.Equal(t, on(t, "h5", "etcdctl get --print-value-only value"), "saved")
		on(t, "h5", "! grep -rqs AGE-SECRET-KEY /etc /var/lib/slipway /run/slipway")
		on(t, "h5", "! ls /var/backups/etcd/*.db")
		contains(t, on(t, "h5", "ls /var/backups/etcd"), "before-restore")
	})
}
