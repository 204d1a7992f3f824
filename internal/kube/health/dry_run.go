package health

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/transport"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// outcome is what admission makes of a request. It is zero for one that is admitted.
type outcome struct {
	// webhook names one that could not be called, and cause says why.
	webhook, cause string
	// denial says who has refused the request.
	denial string
	// notMade says why admission was not reached.
	notMade error
}

var (
	failedCall = regexp.MustCompile(`(?s)failed calling webhook "([^"]+)"[:;] (?:failed to call webhook: )?(.*)`)
	// lacksRight matches the refusals of authorization, which comes before admission.
	lacksRight = regexp.MustCompile(`User "[^"]*" cannot \w+ resource`)
	// deniers give a denial by its author alone. The rest of the message may hold amounts in use.
	deniers = []struct {
		pattern *regexp.Regexp
		text    string
	}{
		{regexp.MustCompile(`admission webhook "([^"]+)" denied`), "the webhook $1 denies them"},
		{regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)'`), "the ValidatingAdmissionPolicy $1 denies them"},
		{
			regexp.MustCompile(`(?:exceeded|failed|status unknown for) quota: ([^,:]+)`),
			"the ResourceQuota kube-system/$1 does not admit them",
		},
		{regexp.MustCompile(`violates PodSecurity "([^":]+)`), "kube-system enforces the Pod Security level $1"},
	}
	forbiddenObject = regexp.MustCompile(`^\S+ "[^"]*" is (forbidden|invalid): `)
)

func outcomeOf(err error) outcome {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return outcome{notMade: err}
	}
	message, code := answer.Status().Message, answer.Status().Code
	for _, denier := range deniers {
		if match := denier.pattern.FindStringSubmatch(message); match != nil {
			return outcome{denial: strings.Replace(denier.text, "$1", match[1], 1)}
		}
	}
	switch call := failedCall.FindStringSubmatch(message); {
	case call != nil:
		return outcome{webhook: call[1], cause: callCause(call[2])}
	// The first two come from storage, after admission. An old webhook with side effects cannot be asked.
	case code == http.StatusConflict, code == http.StatusNotFound, strings.Contains(message, "not support dry run"):
		return outcome{}
	case code == http.StatusForbidden && !lacksRight.MatchString(message), code == http.StatusUnprocessableEntity:
		return outcome{denial: stable(forbiddenObject.ReplaceAllString(message, ""))}
	}
	return outcome{notMade: err}
}

// tryCreate creates the sample in a dry run, as the given user, or with none as the client's own.
func (r *Reader) tryCreate(ctx context.Context, s sample, user string) outcome {
	body, err := runtime.Encode(scheme.Codecs.LegacyCodec(s.resource.GroupVersion()), s.object)
	if err != nil {
		return outcome{notMade: err}
	}
	root := path.Join("/apis", s.resource.Group)
	if s.resource.Group == "" {
		root = "/api"
	}
	request := r.client.CoreV1().RESTClient().Post().
		AbsPath(root, s.resource.Version, "namespaces", s.object.GetNamespace(), s.resource.Resource).
		Param("dryRun", metav1.DryRunAll).
		SetHeader("Content-Type", runtime.ContentTypeJSON).
		Body(body)
	if user != "" {
		request.SetHeader(transport.ImpersonateUserHeader, user)
	}
	return outcomeOf(request.Do(ctx).Error())
}

// tryNextPod asks whether the workload's next pod would be admitted.
// A denial is checked as its controller, since a policy may well keep people from what it lets controllers do.
func (r *Reader) tryNextPod(ctx context.Context, w workload) outcome {
	pod, controller := w.nextPod()
	if result := r.tryCreate(ctx, pod, ""); result.denial == "" {
		return result
	}
	return r.tryCreate(ctx, pod, controller)
}

// tryUpdate patches nothing into an object that the webhook guards, in a dry run. It reads only objects' metadata.
func (r *Reader) tryUpdate(ctx context.Context, w webhook, inScope func(namespace string) bool) outcome {
	const candidates = 20
	resource, guarded := w.guardedUpdate()
	selector, err := metav1.LabelSelectorAsSelector(w.objects)
	if !guarded || err != nil {
		return outcome{}
	}
	if resource.Version == "" {
		if resource.Version, err = r.preferredVersion(ctx, resource); err != nil {
			return outcomeOf(err)
		}
	}
	client, err := metadata.NewForConfigAndClient(r.client.Config, r.client.HTTP)
	if err != nil {
		return outcome{notMade: err}
	}
	selection := metav1.ListOptions{LabelSelector: selector.String(), Limit: candidates}
	list, err := client.Resource(resource).List(ctx, selection)
	if err != nil {
		return outcomeOf(err)
	}
	for _, object := range list.Items {
		if object.Namespace == "" || inScope(object.Namespace) {
			options := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: kube.FieldManager}
			_, err = client.Resource(resource).Namespace(object.Namespace).
				Patch(ctx, object.Name, types.MergePatchType, []byte("{}"), options)
			return outcomeOf(err)
		}
	}
	return outcome{}
}

func (r *Reader) preferredVersion(ctx context.Context, resource schema.GroupVersionResource) (string, error) {
	if resource.Group == "" {
		return "v1", nil
	}
	body, err := r.client.Raw(ctx, "/apis/"+resource.Group)
	if err != nil {
		return "", err
	}
	var group metav1.APIGroup
	err = json.Unmarshal([]byte(body), &group)
	return group.PreferredVersion.Version, err
}
