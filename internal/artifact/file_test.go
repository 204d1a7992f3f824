package artifact

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestFileIsVerifiedAndDownloadedOnce(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		_, _ = w.Write([]byte(r.URL.Path))
	}))
	defer server.Close()
	store := NewStore(Options{CacheDir: t.TempDir()})
	url, sum := server.URL+"/a%20b/crds.yaml", fmt.Sprintf("%X", sha256.Sum256([]byte("/a b/crds.yaml")))

	if _, err := store.File(t.Context(), url, strings.Repeat("0", 64)); err == nil ||
		!strings.Contains(err.Error(), "wrong checksum") {
		t.Fatalf("another checksum gave %v", err)
	}
	for range 2 {
		if content, err := store.File(t.Context(), url, sum); err != nil || string(content) != "/a b/crds.yaml" {
			t.Fatalf("got %q, %v", content, err)
		}
	}
	if requests.Load() != 2 {
		t.Errorf("there were %d requests, want one for each checksum", requests.Load())
	}
}

func TestAURLWithASecretIsRefusedAndNotQuoted(t *testing.T) {
	for _, url := range []string{"https://ann:hunter2@example.com/a", "https://example.com/a?token=hunter2",
		"ftp://hunter2/a"} {
		if err := CheckURL(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}
