package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"regexp"
	"time"
)

// api does without client-go, which would make this image slow to build.
type api struct {
	url, token string
	tls        *tls.Config
}

func read(name string) []byte {
	content, err := os.ReadFile(name)
	if err != nil {
		log.Fatal(err)
	}
	return content
}

func trusting(ca []byte) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &tls.Config{RootCAs: roots}
}

func inCluster() api {
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	return api{
		"https://" + os.Getenv("KUBERNETES_SERVICE_HOST"),
		string(read(account + "token")),
		trusting(read(account + "ca.crt")),
	}
}

func fromKubeconfig(file []byte) api {
	fields := map[string]string{}
	for _, match := range regexp.MustCompile(`([\w-]+): (\S+)`).FindAllStringSubmatch(string(file), -1) {
		fields[match[1]] = match[2]
	}
	ca, _ := base64.StdEncoding.DecodeString(fields["certificate-authority-data"]) // Without it, every call fails.
	return api{fields["server"], fields["token"], trusting(ca)}
}

func (a api) call(method, path string, send, receive any) error {
	body, err := json.Marshal(send)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(context.Background(), method, a.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	client := http.Client{
		Timeout:   20 * time.Second,
		Transport: &http.Transport{TLSClientConfig: a.tls, DisableKeepAlives: true},
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch body, err = io.ReadAll(response.Body); {
	case response.StatusCode >= http.StatusBadRequest:
		return fmt.Errorf("%s: %s: %s", path, response.Status, body)
	case err != nil || receive == nil:
		return err
	}
	return json.Unmarshal(body, receive)
}
