// Command widgets is a small controller for tests.
// It marks each Widget as seen and, like HNC's, exits if its kind is missing.
// It can also serve an admission webhook that allows everything, and that starts to listen late.
package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

const (
	account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	group   = "/apis/test.slipway.example/v1"
)

type api struct {
	client     http.Client
	url, token string
}

func main() {
	webhookAfter := flag.Duration("webhook-after", 0,
		"serve the webhook, with /tls/tls.crt and /tls/tls.key, after this time")
	flag.Parse()
	if *webhookAfter > 0 {
		time.AfterFunc(*webhookAfter, serveWebhook)
	}
	ca, noCA := os.ReadFile(account + "ca.crt")
	token, noToken := os.ReadFile(account + "token")
	if err := cmp.Or(noCA, noToken); err != nil {
		log.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	cluster := api{
		client: http.Client{
			Timeout:   10 * time.Second,
			Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
		},
		url: "https://" + net.JoinHostPort(
			os.Getenv("KUBERNETES_SERVICE_HOST"),
			os.Getenv("KUBERNETES_SERVICE_PORT"),
		),
		token: string(token),
	}
	for ; ; time.Sleep(time.Second) {
		if err := cluster.reconcile(); err != nil {
			log.Print(err)
		}
	}
}

type widgets struct {
	Items []struct {
		Metadata struct{ Name, Namespace string }
		Status   struct{ Seen bool }
	}
}

func (a *api) reconcile() error {
	var all widgets
	switch status, err := a.call(http.MethodGet, group+"/widgets", "", &all); {
	case status == http.StatusNotFound:
		log.Fatal(`no matches for kind "Widget" in version "test.slipway.example/v1"`)
	case err != nil:
		return err
	}
	for _, widget := range all.Items {
		if widget.Status.Seen {
			continue
		}
		path := fmt.Sprintf("%s/namespaces/%s/widgets/%s/status", group, widget.Metadata.Namespace,
			widget.Metadata.Name)
		if _, err := a.call(http.MethodPatch, path, `{"status": {"seen": true}}`, &widgets{}); err != nil {
			return err
		}
	}
	return nil
}

func (a *api) call(method, path, body string, answer *widgets) (status int, err error) {
	request, err := http.NewRequestWithContext(context.Background(), method, a.url+path, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + a.token},
		"Content-Type":  {"application/merge-patch+json"},
	}
	response, err := a.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return response.StatusCode, fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	return response.StatusCode, json.NewDecoder(response.Body).Decode(answer)
}

func serveWebhook() {
	allow := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Request struct{ UID string } }
		_ = json.NewDecoder(r.Body).Decode(&review) // The API server rejects an answer without the UID.
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w,
			`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, "allowed": `+
				`true}}`,
			review.Request.UID)
	})
	log.Fatal(
		(&http.Server{Addr: ":8443", Handler: allow, ReadHeaderTimeout: time.Minute}).ListenAndServeTLS("/tls/tls.crt",
			"/tls/tls.key"),
	)
}
