//go:build acceptance

package acceptance

import (
	"archive/zip"
	"encoding/base64"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

const (
	password      = `pa$$ "wörd" 'of' ops`
	encryptionKey = "Zm9yIHRlc3RzIG9ubHksIDMyIGJ5dGVzIGxvbmcuLi4="
	// encryptionConfigJSON lacks kind and apiVersion, so the API server quotes it whole.
	encryptionConfigJSON = `{"resources":[{"providers":[{"aescbc":{"keys":[{"secret":"` + encryptionKey +
		`","name":"k"}]}}],"resources":["secrets"]}]}`
	ephemeralUser = `
ephemeral "slipway_kubeconfig" "admin" {
  cluster = slipway_control_plane.main.ref
  lifecycle {
    postcondition {
      condition     = strcontains(self.client_key, "PRIVATE") && self.host == "https://10.77.0.11:6443"
      error_message = "The kubeconfig is not whole."
    }
  }
}
`
)

// applyAndLookForSecrets creates the cluster with a password for login and sudo, and with every log that there is.
func applyAndLookForSecrets(t *testing.T, w *workspace, config layout) {
	all := append(hosts(strings.Join(config.servers, " ")), config.workers...)
	if out, err := exec.Command("gcc", "-shared", "-fPIC", "-w", "-o", w.path("log.so"), "testdata/log_commands.c").
		CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, name := range all {
		feed(t, name, `chpasswd; echo 'ops ALL=(ALL) PASSWD: ALL' >/etc/sudoers.d/zz-password`, "ops:"+password+"\n")
		feed(t, name,
			"cat >/usr/lib/log.so; install -m 666 /dev/null /var/log/commands; "+
				"echo /usr/lib/log.so >/etc/ld.so.preload",
			w.read(t, "log.so"))
	}
	w.env = []string{
		"SLIPWAY_SSH_PRIVATE_KEY_PATH=",
		"SSH_AUTH_SOCK=",
		"HOME=" + t.TempDir(),
		"SLIPWAY_SSH_PASSWORD=" + password,
		"TF_LOG=trace",
		"TF_LOG_PATH=" + w.path("trace.log"),
	}
	config.more = ephemeralUser
	w.write(t, config)
	printed := w.must(t, "plan", "-out=create.tfplan") + w.must(t, "apply", "create.tfplan")
	t.Log(finished(w.progress()))
	places := map[string]string{"the progress log": w.progress()}
	printed += w.must(t, "plan", "-detailed-exitcode", "-out=empty.tfplan")
	failed := applyBadEncryptionConfig(t, w, config, encryptionConfigJSON)
	printed, places["a failed apply's progress log"] = printed+failed, w.progress()
	w.change(t, config)
	w.env = nil
	places["Terraform's output"], places["the trace"], places["the state"] = printed, w.read(t, "trace.log"), w.read(t,
		"terraform.tfstate")
	places["the saved plans"] = unzip(t, w.path("create.tfplan")) + unzip(t, w.path("empty.tfplan"))

	secrets := []string{password, "PRIVATE KEY", encryptionKey[:8], encryptionKey[30:38]}
	for _, name := range all {
		places["the command lines of "+name] = on(t, name,
			"rm /etc/ld.so.preload /etc/sudoers.d/zz-password; cat /var/log/commands; ps -eww -o args")
		contains(t, places["the command lines of "+name], "systemctl restart kubelet", "/usr/local/bin/crictl")
		secrets = append(secrets, secretsOn(t, name)...)
	}
	contains(t, places["the trace"], "issue certificates: done")
	if len(secrets) < 40 {
		t.Fatalf("found only %d secrets to look for", len(secrets))
	}
	for place, text := range places {
		for i, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("secret %d is in %s", i, place)
			}
		}
	}
}

// applyBadEncryptionConfig gives the API servers a file that they reject, and returns what the failed apply printed.
func applyBadEncryptionConfig(t *testing.T, w *workspace, config layout, text string) string {
	t.Helper()
	w.put(t, "encryption.conf", text)
	config.plane += `
files {
  name   = "encryption.conf"
  source = "encryption.conf"
}
extra_args { api_server = { encryption-provider-config = "/etc/kubernetes/files/encryption.conf" } }`
	w.write(t, config)
	out, status := w.run("apply", "-auto-approve")
	if status != 1 {
		t.Fatalf("the apply exited with %d, want a failure:\n%s", status, out)
	}
	contains(t, verdict(out), "h1: restart kube-apiserver", "Object 'Kind' is missing", "The change was taken back")
	on(t, "h1", "kubectl get --raw /readyz; test ! -e /etc/kubernetes/files/encryption.conf")
	return out
}

// secretsOn returns a telling part of each key and token on a host, in each form in which it could travel.
func secretsOn(t *testing.T, name string) []string {
	text := on(t, name,
		"find /etc/ssl/etcd /etc/kubernetes /var/lib/kubelet/pki /var/lib/slipway/etcd.json -type f -exec cat {} + "+
			"2>/dev/null || true")
	var secrets []string
	privateKey := regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----\n.*?-----END`)
	for _, match := range privateKey.FindAllString(text, -1) {
		lines := strings.Split(match, "\n")
		secrets = append(secrets, lines[1][48:], base64.StdEncoding.EncodeToString([]byte(match))[100:140])
	}
	credential := regexp.MustCompile(`client-key-data: .{100}(.{40})|"token": "(\w+)"`)
	for _, match := range credential.FindAllStringSubmatch(text, -1) {
		secrets = append(secrets, match[1]+match[2])
	}
	return secrets
}

func unzip(t *testing.T, path string) string {
	t.Helper()
	archive, err := zip.OpenReader(path)
	assert.NilError(t, err)
	defer archive.Close()
	var text strings.Builder
	for _, file := range archive.File {
		content, err := file.Open()
		if err == nil {
			_, err = io.Copy(&text, content)
		}
		assert.NilError(t, err)
	}
	return text.String()
}
