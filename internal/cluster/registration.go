package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// PoolLabel holds the name of a node's pool.
const PoolLabel = "slipway/pool"

// Slipway's annotations on a Node.
const (
	resourceNote = "slipway/resource"
	// hostNote lets an import find a pool's other hosts, so that no host's marker need list them.
	hostNote = "slipway/host"
	// labelsNote and taintsNote list ours, so that one dropped from the configuration goes, and other people's stay.
	labelsNote = "slipway/labels"
	taintsNote = "slipway/taints"
	cordonNote = "slipway/cordoned"
)

func taintID(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }

// decorate gives a Node our labels, taints and annotations, and returns what was wrong with the first two.
func (r *review) decorate(object *corev1.Node, n *node) (problems []string) {
	for key := range strings.FieldsSeq(object.Annotations[labelsNote]) {
		_, present := object.Labels[key]
		if _, wanted := r.spec.Labels[key]; present && !wanted {
			problems = append(problems, fmt.Sprintf("label %s is set, want it unset", key))
			delete(object.Labels, key)
		}
	}
	keys := slices.Sorted(maps.Keys(r.spec.Labels))
	for _, key := range keys {
		switch value, present := object.Labels[key]; {
		case !present:
			problems = append(problems, fmt.Sprintf("label %s is unset, want %q", key, r.spec.Labels[key]))
		case value != r.spec.Labels[key]:
			problems = append(problems, fmt.Sprintf("label %s is %q, want %q", key, value, r.spec.Labels[key]))
		}
		metav1.SetMetaDataLabel(&object.ObjectMeta, key, r.spec.Labels[key])
	}

	var ids []string
	for _, wanted := range r.spec.Taints {
		ids = append(ids, taintID(wanted))
		switch i := slices.IndexFunc(object.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&wanted) }); {
		case i < 0:
			problems = append(problems, fmt.Sprintf("taint %s is missing, want it set", wanted.ToString()))
			object.Spec.Taints = append(object.Spec.Taints, wanted)
		case object.Spec.Taints[i].Value != wanted.Value:
			problems = append(
				problems,
				fmt.Sprintf("taint is %s, want %s", object.Spec.Taints[i].ToString(), wanted.ToString()),
			)
			object.Spec.Taints[i].Value = wanted.Value
		}
	}
	object.Spec.Taints = slices.DeleteFunc(object.Spec.Taints, func(t corev1.Taint) bool {
		dropped := slices.Contains(strings.Fields(object.Annotations[taintsNote]), taintID(t)) &&
			!slices.Contains(ids, taintID(t))
		if dropped {
			problems = append(problems, fmt.Sprintf("taint %s is set, want it unset", t.ToString()))
		}
		return dropped
	})

	if !object.Spec.Unschedulable {
		delete(object.Annotations, cordonNote)
	}
	entry, _ := json.Marshal(n.Entry) // A map of strings.
	for key, value := range map[string]string{
		resourceNote: r.ID, hostNote: string(entry), labelsNote: strings.Join(keys, " "), taintsNote: strings.Join(ids, " "),
	} {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, key, value)
	}
	return problems
}

// register makes or corrects the Node.
func (r *review) register(ctx context.Context, n *node) error {
	err := r.API.client.EditNode(ctx, n.Name, func(object *corev1.Node) { r.decorate(object, n) })
	if !apierrors.IsNotFound(err) {
		return err
	}
	object := n.outline()
	r.decorate(&object, n)
	_, err = r.API.client.CoreV1().Nodes().Create(ctx, &object, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return r.register(ctx, n)
	}
	return err
}

// outline is a Node for the kubelet to fill in. kube-router reads the address only when a Node appears,
// and a starting kubelet holds its pods, static ones too, against the labels and the room that it finds here.
func (n *node) outline() corev1.Node {
	const mostPods = 250
	room := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(n.Facts.CPUs), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(n.Facts.Memory, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(n.Dirs[kubeletDir].Size, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(mostPods, resource.DecimalSI),
	}
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: map[string]string{
			corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: string(n.Facts.Arch()),
		}},
		Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: n.InternalAddress},
			},
			Capacity:    room,
			Allocatable: room,
		},
	}
}

func hasAddress(object *corev1.Node, address string) bool {
	return slices.Contains(object.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
}

// ownsObject also accepts a Node that our own kubelet has registered anew, without our annotations.
func (r *review) ownsObject(n *node) bool {
	if n.object == nil {
		return false
	}
	resource := n.object.Annotations[resourceNote]
	return resource == r.ID ||
		resource == "" && (!n.Joining || n.Marker != nil) && hasAddress(n.object, n.InternalAddress)
}

// checkNames refuses to take another node's name, and reports Nodes of ours that are not declared.
func (r *review) checkNames() {
	declared := map[string]bool{}
	for _, n := range r.nodes {
		declared[n.Name] = true
		if n.stays() && n.object != nil && !r.ownsObject(n) {
			r.plan.Report(
				n.Refuse(
					"give the host another name; if that Node is dead, delete it",
					"the cluster already has another node of this name",
				),
			)
		}
	}
	for _, object := range r.Nodes {
		if object.Annotations[resourceNote] != r.ID || declared[object.Name] {
			continue
		}
		kind := converge.Unrepairable
		if r.Creating() && r.Verified {
			kind = converge.Refusal
		}
		r.plan.Note(
			object.Name,
			kind,
			"declare it, and then remove it if it is not wanted; if its host is gone, delete the Node",
			"is a node of %q that is not declared",
			r.Name,
		)
	}
}

// refuseToLeaveNodesBehind stops the destroy of a pool that has working nodes of which this state knows nothing.
// A pool's markers each name only their own host, so only its Nodes show that the state is older than the pool.
func (r *review) refuseToLeaveNodesBehind() {
	for _, object := range r.Nodes {
		known := slices.ContainsFunc(r.Stored, func(s host.Spec) bool { return s.Name == object.Name })
		if !known && object.Annotations[resourceNote] == r.ID && r.notReady(object) == "" {
			r.plan.Note(object.Name, converge.Refusal, "use the newest state, or declare the node and apply that first",
				"is a node of %q that this state does not know, so the state is older than the hosts", r.Name)
		}
	}
}

// label puts labels and taints right. That needs only the API, so it covers unreachable hosts too.
func (r *review) label() {
	var steps []converge.Step
	for _, n := range r.where(func(n *node) bool { return !n.Leaving && !n.Maintenance && r.ownsObject(n) }) {
		wanted := n.object.DeepCopy()
		problems := r.decorate(wanted, n)
		if n.object.Annotations[resourceNote] == "" && len(problems) > 1 {
			problems = []string{"its Node has been made anew, and lacks our labels and taints; want them set"}
		}
		for _, problem := range problems {
			r.plan.Drift(n.Name, "%s", problem)
		}
		if !equality.Semantic.DeepEqual(wanted, n.object) {
			steps = append(
				steps,
				converge.Step{Subject: n.Name, Name: "set labels and taints", Do: func(ctx context.Context) error {
					return r.register(ctx, n)
				}},
			)
		}
	}
	r.plan.Otherwise(steps...)
}

// PoolHosts finds the hosts of the pool with the given ID.
func PoolHosts(nodes []corev1.Node, id string) map[string]host.Entry {
	hosts := map[string]host.Entry{}
	for _, object := range nodes {
		var entry host.Entry
		if object.Annotations[resourceNote] == id &&
			json.Unmarshal([]byte(object.Annotations[hostNote]), &entry) == nil {
			hosts[object.Name] = entry
		}
	}
	return hosts
}
