package karmada

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

func TestARevokedTunnelNameIsNeverIssuedAgain(t *testing.T) {
	revoked := []string{"other"}
	for _, want := range []string{"edge", "edge:2", "edge:3"} {
		got := tunnelName("edge", revoked)
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		revoked = append(revoked, got)
	}
}

func TestAFindingHoldsNoPassingPort(t *testing.T) {
	if got := StableText("read tcp 127.0.0.1:51234->127.0.0.1:8088:\n reset"); got != "read tcp 127.0.0.1:8088: reset" {
		t.Errorf("got %q", got)
	}
}

func TestALeafThatEndsWithItsCAIsNotRenewedForEver(t *testing.T) {
	ca, err := pki.NewCA("old", pki.ECDSA, time.Now().AddDate(-10, 0, 7))
	pair, issueErr := ca.Issue(pki.Request{CommonName: "leaf"})
	if err != nil || issueErr != nil {
		t.Fatal(err, issueErr)
	}
	live := &corev1.Secret{
		Data: map[string][]byte{
			corev1.TLSCertKey:       []byte(pair.Cert),
			corev1.TLSPrivateKeyKey: []byte(pair.Key),
			CAFile:                  []byte(ca.Cert),
		},
	}
	live.Name = "leaf"
	if fault := (Certificate{Signer: ca}).Fault(live, time.Now(), 720*time.Hour); fault != "" {
		t.Errorf("it %s", fault)
	}
}
