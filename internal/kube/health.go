package kube

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// Health is what the API shows of any cluster, whoever made it.
type Health struct {
	Version  compat.Version
	Problems []string
}

func (h *Health) add(format string, args ...any) {
	h.Problems = append(h.Problems, fmt.Sprintf(format, args...))
}

// Health checks the cluster. It changes nothing and cannot fail: what it cannot read is a problem.
// So is a certificate that ends before horizon.
func (c *Client) Health(ctx context.Context, horizon time.Time) Health {
	var health Health
	var err error
	if health.Version, err = c.Version(ctx); err != nil {
		health.add("API: does not answer: %s", Cause(err))
		return health
	}
	if reason := c.Unready(ctx); reason != "" {
		health.add("API: is not ready: %s", reason)
	}
	nodes, err := c.Nodes(ctx)
	if err != nil {
		health.add("nodes: cannot be listed: %s", Cause(err))
	}
	pods, err := c.Pods(ctx, System, metav1.ListOptions{})
	if err != nil {
		health.add("system pods: cannot be listed: %s", Cause(err))
	}
	health.Problems = append(health.Problems, Judge(health.Version, nodes, pods)...)
	c.checkAPIServices(ctx, &health)
	c.checkCertificates(ctx, horizon, &health)
	slices.Sort(health.Problems)
	return health
}

// Cause is an error without the request's URL, which adds nothing to a finding.
func Cause(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if failed.Timeout() {
			return "no answer in time"
		}
		err = failed.Err
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		from, to := invalid.Cert.NotBefore.Format(time.DateOnly), invalid.Cert.NotAfter.Format(time.DateOnly)
		return "its certificate is valid only from " + from + " to " + to
	}
	return err.Error()
}

// Unready names the API server's failing checks, or is empty.
func (c *Client) Unready(ctx context.Context) string {
	body, err := c.Raw(ctx, "/readyz")
	if err == nil {
		return ""
	}
	const mostNamed = 3
	var failing []string
	for line := range strings.Lines(body) {
		if check, failed := strings.CutPrefix(line, "[-]"); failed {
			name, _, _ := strings.Cut(check, " ")
			failing = append(failing, name)
		}
	}
	if failing == nil {
		return Cause(err)
	}
	return "these checks fail: " + strings.Join(failing[:min(len(failing), mostNamed)], ", ")
}

// Judge finds nodes and system pods in trouble, and versions outside the skew policy.
func Judge(answering compat.Version, nodes []corev1.Node, pods []corev1.Pod) []string {
	var health Health
	oldest, newest := answering, answering
	for _, pod := range pods {
		if name, version := component(pod); name == "kube-apiserver" {
			oldest = slices.MinFunc([]compat.Version{oldest, version}, compat.Version.Compare)
			newest = slices.MaxFunc([]compat.Version{newest, version}, compat.Version.Compare)
		}
	}
	skew := func(subject string, violations ...error) {
		if violation, ok := errors.AsType[*compat.Violation](errors.Join(violations...)); ok {
			health.add("%s: %s", subject, violation.Rule)
		}
	}
	for _, node := range nodes {
		if reason := NotReady(node); reason != "" {
			health.add("%s: is NotReady: %s", node.Name, reason)
		}
		if kubelet, ok := compat.Find(node.Status.NodeInfo.KubeletVersion); ok {
			skew(node.Name, compat.CheckKubelet(kubelet, oldest), compat.CheckKubelet(kubelet, newest))
		}
	}
	for _, pod := range pods {
		// A pod on its way out, or one that has ended for good, has a successor to judge.
		replaced := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed
		if problem := PodProblem(pod); problem != "" && !replaced {
			health.add("pod %s/%s: %s", pod.Namespace, pod.Name, problem)
		}
		switch name, version := component(pod); name {
		case "":
		case "kube-apiserver":
			skew(pod.Spec.NodeName, compat.CheckComponent(name, version, newest))
		default:
			skew(pod.Spec.NodeName, compat.CheckComponent(name, version, oldest),
				compat.CheckComponent(name, version, newest))
		}
	}
	return health.Problems
}

func component(pod corev1.Pod) (string, compat.Version) {
	names := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"}
	for _, container := range pod.Spec.Containers {
		if slices.Contains(names, container.Name) {
			if version, ok := ImageVersion(container.Image); ok {
				return container.Name, version
			}
		}
	}
	return "", compat.Version{}
}

// ImageVersion reads the tag alone, since a registry's address may look like a version too.
func ImageVersion(image string) (compat.Version, bool) {
	_, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return compat.Find(tag)
}

func (c *Client) checkAPIServices(ctx context.Context, health *Health) {
	var services struct {
		Items []struct {
			Metadata metav1.ObjectMeta
			Status   struct{ Conditions []metav1.Condition }
		}
	}
	body, err := c.Raw(ctx, "/apis/apiregistration.k8s.io/v1/apiservices")
	if err == nil {
		err = json.Unmarshal([]byte(body), &services)
	}
	if err != nil {
		health.add("APIServices: cannot be listed: %s", Cause(err))
	}
	for _, service := range services.Items {
		for _, condition := range service.Status.Conditions {
			if condition.Type == "Available" && condition.Status != metav1.ConditionTrue {
				health.add("APIService %s: is unavailable: %s", service.Metadata.Name, condition.Reason)
			}
		}
	}
}

func (c *Client) checkCertificates(ctx context.Context, horizon time.Time, health *Health) {
	check := func(whose string, cert *x509.Certificate) {
		if cert.NotAfter.Before(horizon) {
			health.add("certificates: %s (%s) expires on %s", whose, cert.Subject.CommonName,
				cert.NotAfter.UTC().Format(time.DateOnly))
		}
	}
	config := rest.CopyConfig(c.Config)
	if rest.LoadTLSFiles(config) == nil {
		for whose, data := range map[string][]byte{"the CA": config.CAData, "the kubeconfig's": config.CertData} {
			if cert, err := pki.ParseCert(string(data)); err == nil {
				check(whose, cert)
			}
		}
	}
	served, err := c.servingCertificate(ctx)
	if err != nil {
		health.add("certificates: cannot be read: %s", Cause(err))
	} else if served != nil {
		check("the API server's", served)
	}
}

func (c *Client) servingCertificate(ctx context.Context) (*x509.Certificate, error) {
	client, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return nil, err
	}
	address := c.CoreV1().RESTClient().Get().AbsPath("/version").URL().String()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if err := response.Body.Close(); err != nil || response.TLS == nil {
		return nil, err
	}
	return response.TLS.PeerCertificates[0], nil
}
