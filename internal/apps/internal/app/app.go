// Package app is what the applications share: the probe of a URL, logins, and the ladder of remedies.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// The kinds of finding that several applications have.
const (
	FindingUntestedVersion converge.FindingKind = "untested-version"
	FindingUnreachableURL  converge.FindingKind = "unreachable-from-pods"
	FindingNameTaken       converge.FindingKind = "name-taken"
	FindingHasMembers      converge.FindingKind = "has-members"
	FindingNotCleaned      converge.FindingKind = "not-cleaned"
	FindingExpiring        converge.FindingKind = "expiring"
)

// StepDeleteCluster deletes the object by which Karmada or KubeCube knows a member.
const StepDeleteCluster converge.StepKind = "delete-cluster"

// Refusal is a setting, or a change of one, that is not allowed.
type Refusal struct {
	// Attribute is where it is reported, as names joined by dots.
	Attribute string
	// RestsOn names the attributes that must be known for it to count.
	RestsOn         []string
	Summary, Detail string
}

// Repair is the plan of one finding and the step that removes it. If the step fails, it gives the finding's advice.
func Repair(finding converge.Finding, step converge.Step) converge.Plan {
	step.Next = cmp.Or(step.Next, finding.Next)
	return converge.Plan{Findings: []converge.Finding{finding}, Stages: [][]converge.Step{{step}}}
}

// Settled reports whether the plans have neither drift nor a step.
func Settled(plans ...converge.Plan) bool {
	return !slices.ContainsFunc(plans, func(plan converge.Plan) bool { return !plan.Idle() || len(plan.Lines()) > 0 })
}

// CheckNoDriftLeft fails a proof when drift is left after a change: that drift has kept later phases from running.
func CheckNoDriftLeft(last converge.Plan, touched []string) error {
	if len(touched) > 0 && len(last.Lines()) > 0 {
		return errors.New(converge.FormatFindings(last.WithSeverity(converge.Repairable, converge.Unrepairable)))
	}
	return nil
}

// AbandonAdvice says what to do about a member that a destroy cannot reach.
func AbandonAdvice(member string) string {
	return fmt.Sprintf("bring it back; or, if it is gone for good, add %q to the provider's abandon_members", member)
}

// Login is a service account's token, and the CA of its cluster. Both are empty until its Secret has been filled.
type Login struct {
	Token, CA string
	// Client may hold a certificate for the same account.
	Client pki.Pair
}

// ReadLogin reads a service account's Secret.
// It prefers the CA of the user's kubeconfig, which is the one that fits a load balancer in front of the API.
func ReadLogin(ctx context.Context, client *kube.Client, namespace, name string) (Login, error) {
	secret, err := client.Secret(ctx, namespace, name)
	if err != nil || secret.Data[corev1.ServiceAccountTokenKey] == nil {
		return Login{}, err
	}
	config := rest.CopyConfig(client.Config)
	err = rest.LoadTLSFiles(config)
	return Login{
		Token: string(secret.Data[corev1.ServiceAccountTokenKey]),
		CA:    cmp.Or(string(config.CAData), string(secret.Data[corev1.ServiceAccountRootCAKey])),
	}, err
}

// Kubeconfig returns a file with the login. It is the same text each time.
func (l Login) Kubeconfig(server string) string {
	const name = "default"
	file, _ := clientcmd.Write(api.Config{ // Strings always encode.
		Clusters: map[string]*api.Cluster{name: {Server: server, CertificateAuthorityData: []byte(l.CA)}},
		AuthInfos: map[string]*api.AuthInfo{
			name: {Token: l.Token, ClientCertificateData: []byte(l.Client.Cert), ClientKeyData: []byte(l.Client.Key)},
		},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	return string(file)
}

// CheckReachable refuses a URL that means something else inside a pod.
func CheckReachable(server string) error {
	parsed, err := url.Parse(server)
	if err != nil {
		return err
	}
	if IsLocalHost(parsed.Hostname()) {
		return fmt.Errorf("no pod can reach %s", server)
	}
	return nil
}

// IsLocalHost reports whether a name or an address means something else inside a pod.
func IsLocalHost(host string) bool {
	address, _ := netip.ParseAddr(host) // A name is no address.
	return host == "localhost" || address.IsLoopback() || address.IsUnspecified()
}
