package node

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

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// Slipway's annotations on a Node.
const (
	// ResourceAnnotation holds the ID of the node's control plane or pool.
	ResourceAnnotation = "slipway/resource"
	// hostAnnotation lets an import find a pool's other hosts, so that no host's marker need list them.
	hostAnnotation = "slipway/host"
	// LabelsAnnotation and taintsAnnotation list ours, so that one that is not declared goes, and other people's stay.
	LabelsAnnotation = "slipway/labels"
	taintsAnnotation = "slipway/taints"
	// CordonAnnotation tells our cordon from the operator's.
	CordonAnnotation = "slipway/cordoned"
	// maintenanceAnnotation tells the cluster's other resources that a worker is in maintenance.
	maintenanceAnnotation = "slipway/maintenance"
)

// Label puts labels and taints right. That needs only the API, so it covers unreachable hosts too.
func Label(g *Group) (plan converge.Plan) {
	var steps []converge.Step
	for _, n := range g.Members {
		if n.Leaving || n.WaitsForName || !n.ownsObject() {
			continue
		}
		if n.Maintenance {
			steps = append(steps, n.noteMaintenance()...)
			continue
		}
		wanted := n.Object.DeepCopy()
		problems := n.SetMetadata(wanted)
		if n.Object.Annotations[ResourceAnnotation] == "" && len(problems) > 1 {
			problems = []string{"its Node has been made anew, and lacks our labels and taints; want them set"}
		}
		for _, problem := range problems {
			plan.Drift(n.Name, "%s", problem)
		}
		if !equality.Semantic.DeepEqual(wanted, n.Object) {
			step := n.Step(StepLabel, "set labels and taints", n.register)
			steps = append(steps, step.WithImpact(evictionsByTaints(n.Object, wanted)...))
		}
	}
	plan.Then(steps...)
	return converge.WithKind(FindingLabels, plan)
}

// noteMaintenance returns the step that annotates a worker, if it needs one. A server's maintenance is in the ref.
func (n *Node) noteMaintenance() []converge.Step {
	if n.group.Spec.SelfSufficient || isInMaintenance(*n.Object) {
		return nil
	}
	annotate := func(object *corev1.Node) {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, maintenanceAnnotation, "true")
	}
	do := func(ctx context.Context) error { return n.client().EditNode(ctx, n.Name, annotate) }
	return []converge.Step{n.Step(StepNoteMaintenance, "note the maintenance on the Node", do)}
}

func isInMaintenance(object corev1.Node) bool { return object.Annotations[maintenanceAnnotation] != "" }

// evictionsByTaints is the impact of the NoExecute taints that a Node gets. Labels and other taints disrupt nothing.
func evictionsByTaints(live, wanted *corev1.Node) (impacts []converge.Impact) {
	for _, taint := range wanted.Spec.Taints {
		same := func(t corev1.Taint) bool { return t.ToString() == taint.ToString() }
		if taint.Effect == corev1.TaintEffectNoExecute && !slices.ContainsFunc(live.Spec.Taints, same) {
			note := "the taint " + taint.ToString() + " evicts the pods that do not tolerate it"
			impacts = append(impacts, converge.Impact{Kind: converge.Drain, Host: live.Name, Note: note})
		}
	}
	return impacts
}

// SetMetadata gives a Node our labels, taints and annotations, and returns what was wrong with the first two.
func (n *Node) SetMetadata(object *corev1.Node) []string {
	problems := slices.Concat(setLabels(object, n.labels()), setTaints(object, n.group.Spec.Taints))
	if !object.Spec.Unschedulable {
		delete(object.Annotations, CordonAnnotation)
	}
	delete(object.Annotations, maintenanceAnnotation)
	entry, _ := json.Marshal(n.Entry) // A map of strings.
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, hostAnnotation, string(entry))
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, ResourceAnnotation, n.group.ID)
	return problems
}

// labels are the group's, and over those the node's own.
func (n *Node) labels() map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, n.group.Spec.Labels)
	maps.Copy(labels, n.group.Spec.NodeLabels[n.Name])
	return labels
}

func setLabels(object *corev1.Node, labels map[string]string) (problems []string) {
	for key := range strings.FieldsSeq(object.Annotations[LabelsAnnotation]) {
		_, present := object.Labels[key]
		if _, wanted := labels[key]; present && !wanted {
			problems = append(problems, fmt.Sprintf("label %s is set, want it unset", key))
			delete(object.Labels, key)
		}
	}
	keys := slices.Sorted(maps.Keys(labels))
	for _, key := range keys {
		switch value, present := object.Labels[key]; {
		case !present:
			problems = append(problems, fmt.Sprintf("label %s is unset, want %q", key, labels[key]))
		case value != labels[key]:
			problems = append(problems, fmt.Sprintf("label %s is %q, want %q", key, value, labels[key]))
		}
		metav1.SetMetaDataLabel(&object.ObjectMeta, key, labels[key])
	}
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, LabelsAnnotation, strings.Join(keys, " "))
	return problems
}

func setTaints(object *corev1.Node, taints []corev1.Taint) (problems []string) {
	var ids []string
	for _, wanted := range taints {
		ids = append(ids, taintID(wanted))
		switch i := slices.IndexFunc(object.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&wanted) }); {
		case i < 0:
			problems = append(problems, fmt.Sprintf("taint %s is missing, want it set", wanted.ToString()))
			object.Spec.Taints = append(object.Spec.Taints, wanted)
		case object.Spec.Taints[i].Value != wanted.Value:
			live := &object.Spec.Taints[i]
			problems = append(problems, fmt.Sprintf("taint is %s, want %s", live.ToString(), wanted.ToString()))
			live.Value = wanted.Value
		}
	}
	ours := strings.Fields(object.Annotations[taintsAnnotation])
	object.Spec.Taints = slices.DeleteFunc(object.Spec.Taints, func(t corev1.Taint) bool {
		dropped := slices.Contains(ours, taintID(t)) && !slices.Contains(ids, taintID(t))
		if dropped {
			problems = append(problems, fmt.Sprintf("taint %s is set, want it unset", t.ToString()))
		}
		return dropped
	})
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, taintsAnnotation, strings.Join(ids, " "))
	return problems
}

func taintID(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }

// register makes or corrects the Node.
func (n *Node) register(ctx context.Context) error {
	err := n.client().EditNode(ctx, n.Name, func(object *corev1.Node) { n.SetMetadata(object) })
	if !apierrors.IsNotFound(err) {
		return err
	}
	object := n.newNodeObject()
	n.SetMetadata(&object)
	if err := n.keepPodRanges(ctx, &object); err != nil {
		return err
	}
	_, err = n.client().CoreV1().Nodes().Create(ctx, &object, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return n.register(ctx)
	}
	return err
}

// newNodeObject is a Node for the kubelet to fill in. kube-router reads the address only when a Node appears,
// and a starting kubelet rejects pods, static ones too, that do not fit the labels and the capacity that it finds here.
func (n *Node) newNodeObject() corev1.Node {
	const mostPods = 250
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(n.Facts.CPUs), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(n.Facts.Memory, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(n.Dirs[cluster.KubeletDir].Size, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(mostPods, resource.DecimalSI),
	}
	var addresses []corev1.NodeAddress
	for _, address := range n.group.Spec.Cluster.NodeAddresses(n.Spec) {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
	}
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: map[string]string{
			corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: string(n.Facts.Arch()),
		}},
		Status: corev1.NodeStatus{
			Addresses:   addresses,
			Capacity:    capacity,
			Allocatable: capacity,
		},
	}
}

func hasAddress(object *corev1.Node, address string) bool {
	return slices.Contains(object.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
}

func (g *Group) isAnnotatedAsOurs(object corev1.Node) bool {
	return object.Annotations[ResourceAnnotation] == g.ID
}

// ownsObject reports whether the Node of this name is this resource's.
// It also accepts one that our own kubelet has registered anew, without our annotations.
func (n *Node) ownsObject() bool {
	if n.Object == nil {
		return false
	}
	unannotated := n.Object.Annotations[ResourceAnnotation] == ""
	ourKubelet := (!n.Joining || n.Marker != nil) && hasAddress(n.Object, n.InternalAddress)
	return n.group.isAnnotatedAsOurs(*n.Object) || unannotated && ourKubelet
}

// CheckNames refuses to take another node's name, and reports Nodes of ours that are not declared.
func CheckNames(g *Group) (plan converge.Plan) {
	declared := map[string]bool{}
	for _, n := range g.Members {
		declared[n.Name] = true
		if n.Stays() && n.Object != nil && !n.ownsObject() {
			plan.Report(n.Refuse("give the host another name; if that Node is dead, delete it",
				"the cluster already has another node of this name"))
		}
	}
	severity := converge.Unrepairable
	if g.Creating() && g.Verified {
		severity = converge.Refusal // An adoption takes all of the nodes or none.
	}
	const next = "declare it, and then remove it if it is not wanted; if its host is gone, delete the Node"
	for _, object := range g.Nodes {
		if g.isAnnotatedAsOurs(object) && !declared[object.Name] {
			plan.Note(object.Name, severity, next, "is a node of %q that is not declared", g.Name)
		}
	}
	return converge.WithKind(FindingNodeName, plan)
}

// CheckUnknownNodes refuses a destroy that would leave working nodes behind, of which this state knows nothing.
// A pool's markers each name only their own host, so only its Nodes show that the state is older than the pool.
func CheckUnknownNodes(g *Group) (plan converge.Plan) {
	for _, object := range g.Nodes {
		known := slices.ContainsFunc(g.Stored, func(s host.Spec) bool { return s.Name == object.Name })
		if !known && g.isAnnotatedAsOurs(object) && g.notReady(object) == "" {
			plan.Note(object.Name, converge.Refusal, "use the newest state, or declare the node and apply that first",
				"is a node of %q that this state does not know, so the state is older than the hosts", g.Name)
		}
	}
	return converge.WithKind(FindingNodeName, plan)
}

// HostsOf finds the hosts of the resource with the given ID.
func HostsOf(nodes []corev1.Node, id string) map[string]host.Entry {
	hosts := map[string]host.Entry{}
	for _, object := range nodes {
		var entry host.Entry
		if object.Annotations[ResourceAnnotation] == id &&
			json.Unmarshal([]byte(object.Annotations[hostAnnotation]), &entry) == nil {
			hosts[object.Name] = entry
		}
	}
	return hosts
}
