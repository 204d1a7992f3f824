package health

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"k8s.io/client-go/transport"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	podRule      = `{operations: [CREATE], apiGroups: [""], resources: [pods]}`
	widgetRule   = `{operations: [UPDATE], apiGroups: [a.test], apiVersions: [v1], resources: [widgets]}`
	goneService  = "clientConfig: {service: {namespace: default, name: gone}}"
	liveService  = "clientConfig: {service: {namespace: default, name: guard}}"
	guardRejects = "webhook a.test of ValidatingWebhookConfiguration guard: rejects all that it guards: "
	callFails    = `Internal error occurred: failed calling webhook "a.test": failed to call webhook: ` +
		`Post "https://guard.default.svc:443/?timeout=10s": x509: certificate signed by unknown authority`
	createSystemPod = "POST /api/v1/namespaces/kube-system/pods"
)

func (w *world) addWebhook(kind, rule, more string) {
	w.Put(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration,
metadata: {name: guard}, webhooks: [{name: a.test, rules: [%s], %s}]}`, kind, rule, more))
}

// addGuard adds the Service guard, with a pod on h5 that has been unready for the given time, or else ready.
func (w *world) addGuard(unready time.Duration) {
	w.Put("{apiVersion: v1, kind: Service, metadata: {namespace: default, name: guard}, spec: {selector: {a: b}}}")
	w.setEndpoint("default", "guard", unready == 0)
	pod := podOf(kube.Object{Name: "guard"}, "h5")
	pod.Namespace, pod.Labels = "default", map[string]string{"a": "b"}
	if unready > 0 {
		unreadyFor(unready)(&pod)
	}
	w.add(pod)
}

func TestWebhooks(t *testing.T) {
	const gone, unknownCA = "the Service default/gone does not exist", "x509: certificate signed by unknown authority"
	const h5IsDown = "h5: is NotReady: off"
	checkExamples(t, []example{
		{"one that works", func(w *world) { w.addGuard(0); w.addWebhook("Validating", podRule, liveService) }, nil},
		{"one for pods whose Service is gone", func(w *world) {
			w.addWebhook("Validating", podRule, goneService)
			w.refuseAll("POST ", http.StatusInternalServerError, callFails)
			w.Put("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: kube-system, name: coredns}}")
		}, lines{guardRejects + gone}},
		{"two that no dry run reaches share a line", func(w *world) {
			w.addWebhook("Validating", widgetRule, goneService)
			w.addWebhook("Mutating", widgetRule, goneService)
		}, lines{"webhook a.test of MutatingWebhookConfiguration guard, ValidatingWebhookConfiguration guard: " +
			"rejects all that it guards: " + gone}},
		{
			"one whose failure is ignored",
			func(w *world) { w.addWebhook("Validating", podRule, goneService+", failurePolicy: Ignore") }, nil,
		},
		{"one with no ready endpoint", func(w *world) {
			w.addGuard(time.Hour)
			w.addWebhook("Validating", widgetRule, liveService)
		}, lines{guardRejects + "the Service default/guard has no ready endpoint"}},
		{"one whose pod is starting", func(w *world) {
			w.addGuard(time.Second)
			w.addWebhook("Validating", podRule, liveService)
			w.refuseAll("POST ", http.StatusInternalServerError, callFails)
		}, nil},
		{"one whose node is down", func(w *world) {
			w.addGuard(time.Hour)
			w.add(notReadyNode("h5", "off"))
			w.addWebhook("Validating", widgetRule, liveService)
		}, lines{h5IsDown}},
		{"unless it stops pods", func(w *world) {
			w.addGuard(time.Hour)
			w.add(notReadyNode("h5", "off"))
			w.addWebhook("Validating", podRule, liveService)
			w.refuseAll("POST ", http.StatusInternalServerError, callFails)
		}, lines{h5IsDown, guardRejects + "the Service default/guard has no ready endpoint"}},
		{"one for the Secrets of one namespace, with the wrong CA", func(w *world) {
			w.addGuard(0)
			w.Put("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {a: b}}}")
			w.addWebhook("Validating", `{operations: ["*"], apiGroups: ["*"], resources: [secrets]}`,
				liveService+", namespaceSelector: {matchLabels: {a: b}}")
			w.refuseAll("POST /api/v1/namespaces/shop/secrets", http.StatusInternalServerError, callFails)
		}, lines{guardRejects + unknownCA}},
		{"one for updates of a custom resource, with the wrong CA", func(w *world) {
			w.addGuard(0)
			w.Put("{apiVersion: a.test/v1, kind: Widget, metadata: {namespace: default, name: red}}")
			w.addWebhook("Validating", widgetRule, liveService)
			const update = "PATCH /apis/a.test/v1/namespaces/default/widgets/red"
			w.refuseAll(update, http.StatusInternalServerError, callFails)
		}, lines{guardRejects + unknownCA}},
	})
}

func TestDenials(t *testing.T) {
	const notAdmitted = "DaemonSet kube-proxy, Deployment coredns: new pods are not admitted: "
	const byWebhook = `admission webhook "a.test" denied the request: no`
	denies := func(request string, code int, message string) func(*world) {
		return func(w *world) { w.refuseAll(request, code, message) }
	}
	checkExamples(t, []example{
		{"of the sample alone", denies("POST /api/v1/namespaces/default", http.StatusBadRequest, byWebhook), nil},
		{
			"by a webhook", denies(createSystemPod, http.StatusBadRequest, byWebhook),
			lines{notAdmitted + "the webhook a.test denies them"},
		},
		{
			"by a policy", denies(createSystemPod, http.StatusUnprocessableEntity,
				`pods "x" is forbidden: ValidatingAdmissionPolicy 'none' with binding 'all' denied request: no`),
			lines{notAdmitted + "the ValidatingAdmissionPolicy none denies them"},
		},
		{
			"by a quota", denies(createSystemPod, http.StatusForbidden,
				`pods "x" is forbidden: exceeded quota: few, requested: pods=1, used: pods=9, limited: pods=0`),
			lines{notAdmitted + "the ResourceQuota kube-system/few does not admit them"},
		},
		{
			"by another plugin", denies(createSystemPod, http.StatusForbidden, `pods "x" is forbidden: maximum is 1Mi`),
			lines{notAdmitted + "maximum is 1Mi"},
		},
		{"of people, and not of controllers", func(w *world) {
			w.intercept = func(_ string, out http.ResponseWriter, r *http.Request) bool {
				byPerson := r.Method == http.MethodPost && r.Header.Get(transport.ImpersonateUserHeader) == ""
				return byPerson && refuse(out, http.StatusBadRequest, byWebhook)
			}
		}, nil},
	})
}

func TestNoPodIsReplacedThatWouldNotComeBack(t *testing.T) {
	assert.Check(t, Cluster{Admission: Admission{Webhooks: []BrokenWebhook{{}}}}.MakesPods())
	for _, c := range []Cluster{
		{Admission: Admission{Webhooks: []BrokenWebhook{{GuardsPods: true}}}},
		{Admission: Admission{Denials: []Denial{{}}}},
		{Leaderless: []string{Scheduler}},
		{Unknowns: Unknowns{{}}},
	} {
		assert.Check(t, !c.MakesPods(), "%+v", c)
	}
}
