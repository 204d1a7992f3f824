package internet

import (
	"fmt"
	"io"
	"net"
	"net/http"
)

// logged writes "CLIENT METHOD URL STATUS" for each request. It does so before
// the answer leaves, so a client that has its answer finds it in the log.
func logged(log io.Writer, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		recorder := &statusRecorder{ResponseWriter: w, record: func(status int) {
			client, _, _ := net.SplitHostPort(r.RemoteAddr)
			scheme := "http"
			if r.TLS != nil {
				scheme = "https"
			}
			fmt.Fprintf(log, "%s %s %s://%s%s %d\n", client, r.Method, scheme, r.Host, r.URL.EscapedPath(), status)
		}}
		next.ServeHTTP(recorder, r)
		recorder.WriteHeader(http.StatusOK)
	})
}

type statusRecorder struct {
	http.ResponseWriter
	record func(status int)
	sent   bool
}

func (s *statusRecorder) WriteHeader(status int) {
	if !s.sent {
		s.sent = true
		s.record(status)
		s.ResponseWriter.WriteHeader(status)
	}
}

func (s *statusRecorder) Write(p []byte) (int, error) {
	s.WriteHeader(http.StatusOK)
	return s.ResponseWriter.Write(p)
}
