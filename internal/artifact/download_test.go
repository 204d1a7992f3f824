package artifact

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func withLogin(url string) string {
	return strings.Replace(url, "://", "://s3cret-user:s3cret-password@", 1) + "?token=s3cret"
}

func TestFailedDownloads(t *testing.T) {
	for _, c := range []struct {
		name     string
		serve    func(http.ResponseWriter)
		attempts int32
		want     []string
	}{
		{"wrong checksum", func(w http.ResponseWriter) { send(w, "other") }, 1,
			[]string{sumOf("other"), sumOf("kubeadm")}},
		{"cut short", sendHalf, 4, []string{"gave up after 4 attempts: the download was cut short"}},
		{"hung up", func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, 4, []string{"gave up after 4 attempts"}},
		{"too large", func(w http.ResponseWriter) { send(w, strings.Repeat("x", 101)) }, 1, []string{"larger than " +
			"the limit of 100 bytes"}},
		{"not found", func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) }, 1, []string{"HTTP 404 Not " +
			"Found; this version probably does not exist"}},
		{"wrong login", func(w http.ResponseWriter) { w.WriteHeader(http.StatusUnauthorized) }, 1, []string{"check " +
			"the credentials"}},
		{"overloaded", func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) }, 4,
			[]string{"HTTP 503 Service Unavailable"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newMirror(t, func(w http.ResponseWriter, _ *http.Request, _ int32) { c.serve(w) })
			s := newStore(t, withLogin(m.URL))
			s.limits.file = 100
			// On a reused connection net/http adds retries of its own.
			s.options.Client.Transport = &http.Transport{DisableKeepAlives: true}

			message := wantFailure(t, s, kubeadm, append(c.want, "kubeadm 1.34.3 (amd64)", m.URL+kubeadmPath)...)
			if strings.Contains(message, "s3cret") {
				t.Errorf("credentials are shown in: %s", message)
			}
			if got := m.downloads.Load(); got != c.attempts {
				t.Errorf("made %d attempts, want %d", got, c.attempts)
			}
		})
	}
}

func TestDownloadRecovers(t *testing.T) {
	m := newMirror(t, func(w http.ResponseWriter, _ *http.Request, nth int32) {
		switch nth {
		case 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			sendHalf(w)
		default:
			send(w, "kubeadm")
		}
	})
	wantPrograms(t, newStore(t, m.URL), kubeadm, "kubeadm")
}

func TestSilenceEndsADownload(t *testing.T) {
	for name, start := range map[string]func(http.ResponseWriter){"before the headers": func(http.ResponseWriter) {},
		"in the body": sendHalf} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t, func(w http.ResponseWriter, r *http.Request, _ int32) {
				start(w)
				<-r.Context().Done()
			})
			s := newStore(t, m.URL)
			s.limits.stall = 50 * time.Millisecond
			wantFailure(t, s, kubeadm, "gave up after 4 attempts: no data came for 50ms")
		})
	}
}

func TestOnlyTheMirrorGetsItsCredentials(t *testing.T) {
	m := newMirror(t, func(w http.ResponseWriter, r *http.Request, nth int32) {
		if nth > 1 {
			if r.Referer() != "" {
				t.Errorf("the redirect came with the referer %s", r.Referer())
			}
			send(w, "kubeadm")
			return
		}
		if user, password, _ := r.BasicAuth(); user != "s3cret-user" || password != "s3cret-password" ||
			r.URL.RawQuery != "token=s3cret" {
			t.Errorf("the mirror got %q, %q and %q", user, password, r.URL.RawQuery)
		}
		http.Redirect(w, r, kubeadmPath+"?signed", http.StatusFound)
	})
	wantPrograms(t, newStore(t, withLogin(m.URL)), kubeadm, "kubeadm")
}

func TestContentEncodingIsNotUndone(t *testing.T) {
	spec := specOf(Crictl)
	files := http.FileServer(http.Dir(publish(t, spec, tgzOf("crictl"))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".gz") {
			w.Header().Set("Content-Encoding", "gzip")
		}
		http.StripPrefix("/prefix", files).ServeHTTP(w, r)
	}))
	defer server.Close()
	wantPrograms(t, newStore(t, server.URL+"/prefix/"), spec, "crictl")
}

func TestHTTPSIsNotWeakened(t *testing.T) {
	plain := newMirror(t, healthy)
	secure := httptest.NewTLSServer(http.RedirectHandler(plain.URL, http.StatusFound))
	defer secure.Close()

	s := newStore(t, secure.URL)
	wantFailure(t, s, kubeadm, ".sha256: tls: failed to verify certificate")
	s.options.Client = secure.Client()
	wantFailure(t, s, kubeadm, ".sha256: refused a redirect from HTTPS to plain HTTP")
}

func TestCheckSource(t *testing.T) {
	for _, source := range []string{"", "./offline", `C:\me@work\offline`, "/srv/me@work",
		"https://u:p%2F@mirror.test/a?b=c"} {
		if err := CheckSource(source); err != nil {
			t.Errorf("%q: %v", source, err)
		}
	}
	for _, source := range []string{
		"ftp://u:s3cret@mirror.test", "https://u:s3cret%@mirror.test", "https://u:1/s3cret@mirror.test",
		"user:s3cret@mirror.test/a", "https:/mirror.test", "https://",
	} {
		if err := CheckSource(source); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: %v", source, err)
		}
	}
}
