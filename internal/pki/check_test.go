package pki

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestCheck(t *testing.T) {
	pair := must(ecCA.Issue(request()))
	key := Redact(pair.Key)

	for _, c := range []struct{ cert, key, ca, want string }{
		{pair.Cert, key, ecCA.Cert, ""},
		{pair.Cert, key, rsaCA.Cert + ecCA.Cert, ""},
		{"", key, ecCA.Cert, "is not a certificate"},
		{pair.Key, key, ecCA.Cert, "is not a certificate"},
		{pair.Cert, key, must(NewCA("etcd-ca", ECDSA, now)).Cert, "is not signed by the cluster's CA"},
		{pair.Cert, key, "", "is not signed by the cluster's CA"},
		{pair.Cert, Redact(ecCA.Key), ecCA.Cert, "does not match its key"},
		{pair.Cert, "", ecCA.Cert, "does not match its key"},
	} {
		assert.Check(t, is.Equal(Check(c.cert, c.key, c.ca, request(), now), c.want))
	}

	for _, c := range []struct {
		r    Request
		at   time.Time
		want string
	}{
		{Request{}, now, ""},
		{Request{Names: []string{"H1", "fd00:0::1"}}, now, ""},
		{Request{NotAfter: now.AddDate(1, 0, 0).Add(time.Millisecond)}, now, ""},
		{Request{CommonName: "h2"}, now, "is for CN=h1, want CN=h2"},
		{Request{Groups: []string{"ops", "dev"}}, now, "lacks the group dev"},
		{Request{Names: []string{"10.0.0.2", "h1", "h2", "h2"}}, now, "lacks the names 10.0.0.2, h2"},
		{Request{Names: request().Names, OnlyNames: true}, now, ""},
		{Request{Names: []string{"H1", "fd00:0::1"}, OnlyNames: true}, now, "is also valid for 10.0.0.1; " +
			"want only the declared names"},
		{Request{Server: true, Client: true}, now, "is not valid for client authentication"},
		{Request{}, now.AddDate(2, 0, 0), "expired on 2027-01-02"},
		{Request{}, now.Add(-time.Minute), "is not valid until 2026-01-02"},
		{Request{NotAfter: now.AddDate(1, 0, 1)}, now, "expires on 2027-01-02"},
	} {
		if got := Check(pair.Cert, key, ecCA.Cert, c.r, c.at); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.r, got, c.want)
		}
	}
}

func TestCheckAcceptsACAAgainstItself(t *testing.T) {
	if got := Check(rsaCA.Cert, Redact(rsaCA.Key), rsaCA.Cert, Request{CommonName: "kubernetes"}, now); got != "" {
		t.Error(got)
	}
}
