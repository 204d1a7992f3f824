package internet

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/miekg/dns"

	"github.com/slipway/terraform-provider-slipway/internal/lab/oci"
)

func get(h http.Handler, url string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, url, nil))
	return w
}

func TestOnlyPublishedFilesAreServedAndAllRequestsLogged(t *testing.T) {
	parts := t.TempDir()
	www := filepath.Join(parts, "p/www/dl.k8s.io/release")
	if err := os.MkdirAll(www, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{filepath.Join(www, "kubelet"), filepath.Join(parts, "p/private")} {
		if err := os.WriteFile(file, []byte("x"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for url, want := range map[string]string{
		"https://dl.k8s.io/release/kubelet":  "200",
		"https://dl.k8s.io/release/kubeadm":  "404",
		"https://dl.k8s.io/release":          "404",
		"https://github.com/release/kubelet": "404",
		"https://dl.k8s.io/../../private":    "404",
		"https://../private":                 "404",
	} {
		var log strings.Builder
		get(logged(&log, web{parts}), url)
		if want := "192.0.2.1 GET " + url + " " + want + "\n"; log.String() != want {
			t.Errorf("logged %q, want %q", log.String(), want)
		}
	}
}

func TestAnImageIsPulledByTagAndThenByDigests(t *testing.T) {
	s := web{t.TempDir()}
	image := oci.Image{
		Names:  []string{"registry.k8s.io/coredns/coredns:v1"},
		Layers: []oci.Layer{{"etc/motd": {Text: "hello"}}},
	}
	if err := image.Write(filepath.Join(s.parts, "p/registry")); err != nil {
		t.Fatal(err)
	}

	const repository = "https://k8s.gcr.io/v2/coredns/coredns/"
	fetch := func(kind, digest string) *bytes.Buffer {
		body := get(s, repository+kind+"/"+digest).Body
		if got, _, _ := v1.SHA256(bytes.NewReader(body.Bytes())); got.String() != digest {
			t.Fatalf("%s/%s has digest %s", kind, digest, got)
		}
		return body
	}
	manifest, err := v1.ParseManifest(
		fetch("manifests", get(s, repository+"manifests/v1").Header().Get("Docker-Content-Digest")),
	)
	if err != nil {
		t.Fatal(err)
	}
	fetch("blobs", manifest.Config.Digest.String())
	fetch("blobs", manifest.Layers[0].Digest.String())

	for _, url := range []string{repository + "manifests/v2",
		"https://registry-1.docker.io/v2/coredns/coredns/manifests/v1"} {
		if got := get(s, url).Code; got != http.StatusNotFound {
			t.Errorf("%s: status %d, want 404", url, got)
		}
	}
}

func TestOnlyUpstreamNamesResolve(t *testing.T) {
	r := resolver{netip.MustParseAddr("10.77.0.1")}
	for _, tc := range []struct {
		name           string
		kind           uint16
		rcode, answers int
	}{
		{"GitHub.com.", dns.TypeA, dns.RcodeSuccess, 1},
		{"github.com.", dns.TypeAAAA, dns.RcodeSuccess, 0},
		{"example.com.", dns.TypeA, dns.RcodeNameError, 0},
	} {
		if got := r.answer(new(dns.Msg).SetQuestion(tc.name, tc.kind)); got.Rcode != tc.rcode ||
			len(got.Answer) != tc.answers {
			t.Errorf("%+v: got\n%s", tc, got)
		}
	}
}
