package kubeadm

import (
	"path"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

const (
	// RenewalTimer names the timer with which a server renews its own certificates.
	RenewalTimer = "control-plane"
	// BeforeRenewalDir holds each credential as it was before it was first signed again for the same key.
	BeforeRenewalDir = Dir + "/before-renewal"
)

// CertificateIn returns the text of a certificate's file, or the client certificate of a kubeconfig.
func CertificateIn(text string) string {
	if config, err := clientcmd.Load([]byte(text)); err == nil {
		for _, user := range config.AuthInfos {
			return string(user.ClientCertificateData)
		}
	}
	return text
}

// AsIssued returns a credential's text as an apply has made it, whatever renewals it has had since.
func AsIssued(snapshot host.Snapshot, file string) string {
	present := snapshot.Files[file].Content
	before, isRenewed := snapshot.Files[path.Join(BeforeRenewalDir, path.Base(file))]
	if isRenewed && pki.HaveSameKey(CertificateIn(before.Content), CertificateIn(present)) {
		return before.Content
	}
	return present
}
