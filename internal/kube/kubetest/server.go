// Package kubetest is a stand-in for an API server, for unit tests in which any request may fail.
// It stores objects and has no defaults or field ownership: an apply is a merge patch.
// What is written through its API works at once: see runControllers.
package kubetest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// Server serves the kinds of the objects that it has been given.
type Server struct {
	// Kubeconfig is the path of a file that leads to the server.
	Kubeconfig string

	t     *testing.T
	mutex sync.Mutex
	// namespaced has an entry for each served kind.
	namespaced map[schema.GroupVersionKind]bool
	// objects is filed by URL path, and failures by method and URL path.
	objects  map[string]*unstructured.Unstructured
	failures map[string]int
	// pages are answers to paths that are no object.
	pages map[string]any
	// denials are the messages of the failures that have one of their own.
	denials map[string]string
	// immutable are the fields, such as spec.selector, that no object may change.
	immutable []string
	// stale are the APIs that aggregated discovery marks as stale.
	stale []string
}

// Start serves Namespaces, Secrets and the kinds of the given YAML objects, until the test ends.
func Start(t *testing.T, objects ...string) *Server {
	t.Helper()
	s := &Server{
		Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"),
		t:          t,
		namespaced: map[schema.GroupVersionKind]bool{{Version: "v1", Kind: "Secret"}: true},
		objects:    map[string]*unstructured.Unstructured{},
		failures:   map[string]int{},
		pages:      map[string]any{},
		denials:    map[string]string{},
	}
	s.Put("{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}")
	s.Put(objects...)
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	config := fmt.Sprintf("clusters: [{name: c, cluster: {server: %q}}]\n", server.URL) +
		"contexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c\n"
	assert.NilError(t, os.WriteFile(s.Kubeconfig, []byte(config), 0o600))
	return s
}

// Parse reads one YAML object.
func Parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	assert.NilError(t, yaml.Unmarshal([]byte(text), object))
	return object
}

// Serve adds the kinds of the objects, and not the objects. A kind is namespaced if its object has a namespace.
func (s *Server) Serve(objects ...string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, text := range objects {
		object := Parse(s.t, text)
		s.namespaced[object.GroupVersionKind()] = object.GetNamespace() != ""
	}
}

// Put stores the objects, and serves their kinds.
func (s *Server) Put(objects ...string) {
	s.Serve(objects...)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, text := range objects {
		object := Parse(s.t, text)
		object.SetUID(cmp.Or(object.GetUID(), uuid.NewUUID()))
		s.objects[pathOf(object)] = object
	}
}

// Get returns the stored object with the same kind and name, or nil.
func (s *Server) Get(object string) *unstructured.Unstructured {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.objects[pathOf(Parse(s.t, object))].DeepCopy()
}

// Fail answers a request such as "GET /apis/apps/v1" with the status. Zero ends the failure.
func (s *Server) Fail(request string, status int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.failures[request] = status
}

// Deny answers a request as RBAC does. Right is such as: list resource "pods" in API group "".
func (s *Server) Deny(request, right string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.failures[request] = http.StatusForbidden
	s.denials[request] = `it is forbidden: User "someone" cannot ` + right
}

// Immutable rejects each write that changes the field of a stored object.
func (s *Server) Immutable(field string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.immutable = append(s.immutable, field)
}

// Answer gives the page, as JSON, to each request for the path.
func (s *Server) Answer(urlPath string, page any) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.pages[urlPath] = page
}

func apiPath(api schema.GroupVersion) string {
	if api.Group == "" {
		return "/api/" + api.Version
	}
	return "/apis/" + api.String()
}

func plural(kind schema.GroupVersionKind) string {
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return resource.Resource
}

func pathOf(object *unstructured.Unstructured) string {
	kind := object.GroupVersionKind()
	scope := ""
	if object.GetNamespace() != "" {
		scope = "namespaces/" + object.GetNamespace()
	}
	return path.Join(apiPath(kind.GroupVersion()), scope, plural(kind), object.GetName())
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if r.URL.Path == "/openapi/v2" {
		return // Helm takes an empty schema to allow any object.
	}
	if s.answerAggregatedDiscovery(w, r) {
		return
	}
	answer, status := s.answer(r)
	if status != http.StatusOK {
		details, _ := answer.(*metav1.StatusDetails)
		answer = metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
			Status:   metav1.StatusFailure,
			Code:     int32(status),
			Message:  cmp.Or(s.denials[r.Method+" "+r.URL.Path], http.StatusText(status)),
			Details:  details,
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // The client may have gone.
}

func (s *Server) answer(r *http.Request) (any, int) {
	if status := s.failures[r.Method+" "+r.URL.Path]; status != 0 {
		return nil, status
	}
	if page := s.pages[r.URL.Path]; page != nil {
		return page, http.StatusOK
	}
	if document := s.discovery(r.URL.Path); document != nil {
		return document, http.StatusOK
	}
	stored := s.objects[r.URL.Path]
	switch {
	case stored == nil && r.Header.Get("Content-Type") == string(types.MergePatchType):
		return nil, http.StatusNotFound
	case r.Method != http.MethodGet && r.Method != http.MethodDelete:
		return s.write(r, stored)
	case stored == nil:
		return s.list(r)
	case r.Method == http.MethodDelete:
		delete(s.objects, r.URL.Path)
	}
	return stored, http.StatusOK
}

func (s *Server) list(r *http.Request) (any, int) {
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		return nil, http.StatusBadRequest
	}
	for kind := range s.namespaced {
		api := apiPath(kind.GroupVersion())
		if !strings.HasPrefix(r.URL.Path, api+"/") || path.Base(r.URL.Path) != plural(kind) {
			continue
		}
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		for _, at := range slices.Sorted(maps.Keys(s.objects)) {
			object := s.objects[at]
			inScope := path.Dir(at) == r.URL.Path || r.URL.Path == path.Join(api, plural(kind))
			if object.GroupVersionKind() == kind && inScope && selector.Matches(labels.Set(object.GetLabels())) {
				list.Items = append(list.Items, *object)
			}
		}
		return list, http.StatusOK
	}
	return nil, http.StatusNotFound
}

func (s *Server) write(r *http.Request, stored *unstructured.Unstructured) (any, int) {
	object := &unstructured.Unstructured{}
	content, err := written(r, stored)
	if err == nil {
		err = object.UnmarshalJSON(content)
	}
	if err != nil {
		return nil, http.StatusBadRequest
	}
	at := r.URL.Path
	if r.Method == http.MethodPost {
		at = path.Join(at, object.GetName())
		if s.objects[at] != nil {
			return nil, http.StatusConflict
		}
	}
	if causes := s.changedImmutables(stored, object); causes != nil {
		return &metav1.StatusDetails{Causes: causes}, http.StatusUnprocessableEntity
	}
	object.SetUID(cmp.Or(object.GetUID(), uuid.NewUUID()))
	object.SetResourceVersion(cmp.Or(object.GetResourceVersion(), "1"))
	if !r.URL.Query().Has("dryRun") {
		runControllers(object)
		s.objects[at] = object
	}
	return object, http.StatusOK
}

func (s *Server) changedImmutables(stored, object *unstructured.Unstructured) (causes []metav1.StatusCause) {
	if stored == nil {
		return nil
	}
	for _, field := range s.immutable {
		before, _, _ := unstructured.NestedFieldNoCopy(stored.Object, strings.Split(field, ".")...)
		after, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(field, ".")...)
		if !reflect.DeepEqual(before, after) {
			causes = append(causes, metav1.StatusCause{Field: field, Message: "field is immutable"})
		}
	}
	return causes
}

// written returns, as JSON, the object that the request asks for.
func written(r *http.Request, stored *unstructured.Unstructured) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	contentType := r.Header.Get("Content-Type")
	if strings.Contains(contentType, "protobuf") {
		typed, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
		if err != nil {
			return nil, err
		}
		return json.Marshal(typed)
	}
	if r.Method != http.MethodPatch || stored == nil {
		return body, nil
	}
	before, err := stored.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if contentType != string(types.JSONPatchType) {
		return jsonpatch.MergePatch(before, body)
	}
	patch, err := jsonpatch.DecodePatch(body)
	if err != nil {
		return nil, err
	}
	return patch.Apply(before)
}

// runControllers fills a service account's Secret, and gives a workload the status of one that is ready.
func runControllers(object *unstructured.Unstructured) {
	if object.Object["type"] == string(corev1.SecretTypeServiceAccountToken) {
		token := base64.StdEncoding.EncodeToString([]byte(object.GetUID()))
		object.Object["data"] = map[string]any{corev1.ServiceAccountTokenKey: token}
	}
	if object.GroupVersionKind().Group != "apps" {
		return
	}
	replicas, set, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	if !set {
		replicas = 1
	}
	status := map[string]any{"conditions": []any{map[string]any{"type": "Available", "status": "True"}}}
	counts := []string{"replicas", "readyReplicas", "currentReplicas", "updatedReplicas", "availableReplicas"}
	for _, field := range counts {
		status[field] = replicas
	}
	object.Object["status"] = status
}
