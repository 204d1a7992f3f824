package kube

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestAnEndlessAnswerIsCut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		lines := []byte(strings.Repeat(strings.Repeat("x", 999)+"\n", 1000))
		for {
			if _, err := w.Write(lines); err != nil {
				return
			}
		}
	}))
	defer server.Close()
	client, err := New(&rest.Config{Host: server.URL})
	assert.NilError(t, err)
	if _, err := client.Raw(t.Context(), "/metrics"); err == nil || !strings.Contains(err.Error(), "limit of 128 MiB") {
		t.Errorf("Raw gave %v", err)
	}
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "app", Name: "web"}}
	want := strings.Repeat(strings.Repeat("x", 999)+"\n", 16) + "(cut at the limit of 16 KiB)"
	if log := client.readLog(t.Context(), pod, &corev1.PodLogOptions{}); log != want {
		t.Errorf("the log has %d bytes, want %d", len(log), len(want))
	}
}
