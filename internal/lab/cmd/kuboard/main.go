// Command kuboard is a stand-in for Kuboard's closed server.
// It checks the documented settings, and keeps notes in the real etcd.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"
)

func main() {
	if err := checkSettings(); err != nil {
		log.Fatal(err)
	}
	starts, err := os.OpenFile("/data/starts", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = starts.WriteString("started\n")
	}
	if err != nil {
		log.Fatal(err)
	}
	serve("GET /kuboard-resources/version.json", func(r *http.Request) ([]byte, error) {
		_, err := askEtcd(r.Context(), "put", "alive", []byte("yes"))
		return []byte(`{"version": "stand-in"}`), err
	})
	serve("GET /stand-in/note",
		func(r *http.Request) ([]byte, error) { return askEtcd(r.Context(), "range", "note", nil) })
	serve("PUT /stand-in/note", func(r *http.Request) ([]byte, error) {
		note, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		return askEtcd(r.Context(), "put", "note", note)
	})
	serve("GET /stand-in/starts", func(*http.Request) ([]byte, error) { return os.ReadFile("/data/starts") })
	serve("GET /stand-in/variables/{name}",
		func(r *http.Request) ([]byte, error) { return []byte(os.Getenv(r.PathValue("name"))), nil })
	log.Fatal((&http.Server{Addr: ":80", ReadHeaderTimeout: time.Minute}).ListenAndServe())
}

func serve(pattern string, answer func(*http.Request) ([]byte, error)) {
	http.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, err := answer(r)
		if err != nil {
			log.Print(err)
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write(body)
	})
}

type pair struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value,omitempty"`
}

// askEtcd tries each member's JSON gateway, and returns the value that a range has found.
func askEtcd(ctx context.Context, verb, key string, value []byte) ([]byte, error) {
	question, err := json.Marshal(pair{[]byte("/kuboard/" + key), value})
	if err != nil {
		return nil, err
	}
	var failures []error
	for member := range strings.SplitSeq(os.Getenv("KUBOARD_ETCD_ENDPOINTS"), ",") {
		found, err := askMember(ctx, "http://"+member+"/v3/kv/"+verb, question)
		if err == nil {
			return found, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func askMember(ctx context.Context, url string, question []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(question))
	if err != nil {
		return nil, err
	}
	request.Close = true // A member's address changes with its pod.
	response, err := (&http.Client{Timeout: 2 * time.Second}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct{ Kvs []pair }
	if response.StatusCode != http.StatusOK || json.NewDecoder(response.Body).Decode(&answer) != nil {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	if len(answer.Kvs) == 0 {
		return nil, nil
	}
	return answer.Kvs[0].Value, nil
}
