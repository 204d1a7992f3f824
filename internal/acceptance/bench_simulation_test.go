//go:build acceptance && bench

package acceptance

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// simulation makes workers out of h4: each gives h4's recorded answer, with its own name, address and certificate.
type simulation struct {
	ca                          pki.Pair
	node, unit, identity, state string
	// disguises holds a *strings.Replacer by address, and recordings a func() (string, error) by script.
	disguises, recordings sync.Map
}

func simulateWorkers(b *testing.B, w *workspace) *simulation {
	read := func(name, path string) string { return on(b, name, "cat "+path) + "\n" }
	s := &simulation{
		ca: pki.Pair{
			Cert: read("h1", "/etc/kubernetes/pki/ca.crt"),
			Key:  read("h1", "/etc/kubernetes/pki/ca.key"),
		},
		node:     on(b, "h1", "kubectl get node h4 -o json"),
		state:    w.read(b, "terraform.tfstate"),
		unit:     read("h4", "/etc/systemd/system/kubelet.service"),
		identity: read("h4", "/var/lib/kubelet/pki/kubelet-client-current.pem"),
	}
	// kube-router would call each new Node, and a kubelet would restart it.
	for _, name := range hosts("h1 h4") {
		on(b, name, "pkill -STOP -x 'kubelet|kube-router'")
	}
	if out, err := exec.Command("ip", "route", "replace", "local", "10.78.0.0/16", "dev", "lo").
		CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	serveSSH(b, s.answer)
	return s
}

func (s *simulation) answer(at, script string) (string, error) {
	record, _ := s.recordings.LoadOrStore(script,
		sync.OnceValues(func() (string, error) { return try("h4", "sh -s", script) }))
	recorded, err := record.(func() (string, error))()
	disguise, _ := s.disguises.Load(at)
	return disguise.(*strings.Replacer).Replace(recorded), err
}

// grow puts that many in h4's place: in the API, the state and the configuration.
func (s *simulation) grow(b *testing.B, w *workspace, config layout, size int) {
	type entry struct {
		Address string `json:"address"`
	}
	pool := map[string]entry{}
	var nodes []string
	for i := range size {
		name, at := fmt.Sprint("s", i), fmt.Sprintf("10.78.%d.%d", i/250, i%250+1)
		pool[name] = entry{at}
		pair, err := s.ca.Issue(
			pki.Request{CommonName: "system:node:" + name, Groups: []string{"system:nodes"}, Client: true},
		)
		if err != nil {
			b.Fatal(err)
		}
		names := []string{address("h4"), at, `"h4"`, `"` + name + `"`, "=h4", "=" + name}
		sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
		disguise := strings.NewReplacer(
			append(names, s.identity, pair.Cert+pair.Key, sum(s.unit),
				sum(strings.NewReplacer(names...).Replace(s.unit)))...)
		if _, made := s.disguises.LoadOrStore(at, disguise); !made {
			nodes = append(nodes, disguise.Replace(
				regexp.MustCompile(`"(resourceVersion|uid)": ".*"`).ReplaceAllString(s.node, `"$1": ""`),
			))
		}
	}
	feed(b, "h1", "kubectl delete node h4 --ignore-not-found; kubectl create --validate=false -f -",
		strings.Join(nodes, "\n"))

	encoded, _ := json.Marshal(pool) // Strings always encode.
	w.put(b, "terraform.tfstate", regexp.MustCompile(`(?s)"nodes": \{\s*"h4": \{.*?\}\s*\}`).
		ReplaceAllString(s.state, `"nodes": `+string(encoded)))
	w.write(b, hcl(strings.Replace(config.String(), config.hostMap(config.workers), string(encoded), 1)))
}
