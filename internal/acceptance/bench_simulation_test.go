//go:build acceptance && bench

package acceptance

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// simulation makes workers out of h4: each gives h4's recorded answer, with its own name, address and certificate.
type simulation struct {
	ca                          pki.Pair
	node, unit, identity, state string
	// pods are those of the DaemonSets on h4. Each simulated worker gets a copy of them in the API.
	pods []corev1.Pod
	// enterProbe is how a script enters the real probe on h4.
	enterProbe string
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
	s.copyPods(b)
	// kube-router would call each new Node, and a kubelet would restart it.
	for _, name := range hosts("h1 h4") {
		on(b, name, "pkill -STOP -x 'kubelet|kube-router'")
	}
	if out, err := exec.Command("ip", "route", "replace", "local", "10.78.0.0/16", "dev", "lo").
		CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	serveKubelets(b)
	serveSSH(b, s.answer)
	return s
}

// serveKubelets answers the API server in place of each simulated kubelet, and of the stopped one on h1.
func serveKubelets(b *testing.B) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "ok")
	}))
	listener, err := net.Listen("tcp4", ":10250")
	assert.NilError(b, errors.Join(err, server.Listener.Close()))
	server.Listener = listener
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // The check of the port hangs up before TLS.
	server.StartTLS()
	b.Cleanup(server.Close)
	on(b, "h1", "iptables -t nat -I OUTPUT -d "+address("h1")+" -p tcp --dport 10250 -j DNAT --to 10.78.0.1")
	on(b, "h1", "ss --kill state established dport = :10250")
}

// copyPods gives each probe the address of a pod of CoreDNS on h1, which then answers for every simulated peer.
func (s *simulation) copyPods(b *testing.B) {
	var list corev1.PodList
	assert.NilError(b, json.Unmarshal([]byte(on(b, "h1", "kubectl -n kube-system get pods -o json")), &list))
	peer := list.Items[slices.IndexFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.Labels["k8s-app"] == "kube-dns" && pod.Spec.NodeName == "h1"
	})]
	on(b, "h1", `for pid in $(pidof coredns); do
	nsenter -n -t "$pid" sh -c 'echo 0 >/proc/sys/net/ipv4/icmp_ratelimit'
done`)
	for _, pod := range list.Items {
		if pod.Spec.NodeName != "h4" || pod.OwnerReferences[0].Kind != "DaemonSet" {
			continue
		}
		if pod.Labels["k8s-app"] == "slipway-probe" {
			s.enterProbe = "\nin_pod '" + strings.ReplaceAll(string(pod.UID), "-", "[-_]") + "'"
			pod.Status.PodIP, pod.Status.PodIPs = peer.Status.PodIP, peer.Status.PodIPs
		}
		pod.ObjectMeta = metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, Labels: pod.Labels}
		s.pods = append(s.pods, pod)
	}
}

var entersProbe = regexp.MustCompile(`\nin_pod '[^']+'`)

func (s *simulation) answer(at, script string) (string, error) {
	script = entersProbe.ReplaceAllLiteralString(script, s.enterProbe)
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
	var nodes, pods []string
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
			for _, pod := range s.pods {
				pod.Name += "-" + name
				encoded, err := json.Marshal(pod)
				assert.NilError(b, err)
				pods = append(pods, disguise.Replace(string(encoded)))
			}
		}
	}
	feed(b, "h1", "kubectl delete node h4 --ignore-not-found; kubectl create --validate=false -f -",
		strings.Join(slices.Concat(nodes, pods), "\n"))
	feed(b, "h1", "kubectl replace --subresource=status --validate=false -f -", strings.Join(pods, "\n"))

	encoded, _ := json.Marshal(pool) // Strings always encode.
	w.put(b, "terraform.tfstate", regexp.MustCompile(`(?s)"nodes": \{\s*"h4": \{.*?\}\s*\}`).
		ReplaceAllString(s.state, `"nodes": `+string(encoded)))
	w.write(b, hcl(strings.Replace(config.String(), config.hostMap(config.workers), string(encoded), 1)))
}
