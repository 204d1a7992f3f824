package network

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/cluster/addon"
)

func dnsAnswer(t *testing.T, address [4]byte) string {
	header := dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName("kubernetes."), Class: dnsmessage.ClassINET}
	message := dnsmessage.Message{
		Answers: []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: address}}},
	}
	packed, err := message.Pack()
	assert.NilError(t, err)
	return base64.StdEncoding.EncodeToString(packed)
}

func TestOneSuccessInAnyTryCounts(t *testing.T) {
	a := attempt{
		scope: Scope{Cluster: exampleCluster},
		peers: []Peer{peerNamed("h1"), peerNamed("h2"), peerNamed("h3")},
	}
	var traffic Traffic
	a.parse(`age 7
tcp 10.96.0.1:443 refused
tcp 10.244.1.2:9 refused
tcp 10.244.2.2:9 refused
tcp 10.244.3.2:9 rejected
mtu 1500
udp 10.244.1.2 1500
udp 10.244.2.2 576
udp 10.244.3.2 1500
dns 10.244.1.3
dns 10.96.0.10 `+dnsAnswer(t, [4]byte{192, 0, 2, 1}), &traffic)
	paths := map[string]Path{
		"h1": {Reached: true, Small: true, FullSize: true},
		"h2": {Reached: true, Small: true},
		"h3": {}, // A firewall has answered in its place.
	}
	assert.DeepEqual(t, traffic, Traffic{Running: true, Age: 7e9, MTU: 1500, Paths: paths})

	rightAnswer := dnsAnswer(t, [4]byte{10, 96, 0, 1})
	a.parse("tcp 10.96.0.1:443 open\ntcp 10.244.1.2:9 silent\ndns 10.96.0.10 "+rightAnswer, &traffic)
	assert.DeepEqual(t, traffic, Traffic{Running: true, Age: 7e9, MTU: 1500, Paths: paths, Service: true, DNS: true})
}

func TestEachNodeTestsAFewPeersHoweverManyThereAre(t *testing.T) {
	var nodes []corev1.Node
	var pods []corev1.Pod
	ready := corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: "10.244.0.2", HostIP: "10.77.0.11",
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}
	for i := range 500 {
		node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("n%03d", i)}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		pod := corev1.Pod{Spec: corev1.PodSpec{NodeName: node.Name}, Status: ready}
		pod.Labels = map[string]string{appLabel: addon.ProbeName}
		nodes, pods = append(nodes, node), append(pods, pod)
	}
	dns := *pods[250].DeepCopy()
	dns.Labels[appLabel] = dnsApp
	nodes[1].Status.Conditions = nil
	pods[2].Status.PodIP = "$(reboot)"
	tester := Tester{Excluded: map[string]bool{"n499": true}, ResourceOf: func(corev1.Node) string { return "" }}
	l := tester.newLayout(nodes, slices.Concat(pods, []corev1.Pod{dns}))
	assert.Equal(t, strings.Join(nodesOf(l.peersOf("n000")), " "), "n003 n004 n250 n497 n498")
}

func TestAKubeletsErrorIsTheSameEachTime(t *testing.T) {
	const logged = `E1230 01:02:%d.5 77 pod_workers.go:1] "Error syncing pod" err="failed to \"CreatePodSandbox\" ` +
		`for \"slipway-probe-x_kube-system(1-2)\": code = Unknown desc = ` +
		`failed to setup network for sandbox \\\"%s\\\": ` +
		`no IP addresses available\"" pod="kube-system/slipway-probe-x"`
	line := func(second int, id string) string { return fmt.Sprintf(logged, second, strings.Repeat(id, 64)) }
	const want = "failed to setup network for sandbox: no IP addresses available"
	assert.Equal(t, lastingPart(line(10, "a")), want)
	assert.Equal(t, lastingPart(line(20, "b")), want)
}

func TestEgressIsReadAsItWasWritten(t *testing.T) {
	assert.Check(t, RecordedEgress(nil) == nil)
	for text, egress := range map[string]Egress{
		"none": {}, "name-server": {NameServer: true}, "default-route": {DefaultRoute: true},
		"name-server default-route": {NameServer: true, DefaultRoute: true},
	} {
		assert.Equal(t, egress.String(), text)
		assert.Equal(t, *RecordedEgress(map[string]string{"slipway/egress": text}), egress)
	}
}
