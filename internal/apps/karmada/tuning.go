package karmada

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Tuning is what a user sets for one program.
// A member stores a digest of its JSON, so the fields must keep their names.
type Tuning struct {
	Requests, Limits map[string]string
	// Flags are by name, without the dashes.
	Flags        map[string]string
	FeatureGates map[string]bool
}

// ManagedFlags are those that would break a program's place in Karmada if a user set them.
var ManagedFlags = strings.Fields(`
	kubeconfig authentication-kubeconfig authorization-kubeconfig karmada-kubeconfig feature-gates
	leader-elect leader-elect-resource-namespace
	secure-port cert-dir tls-cert-file tls-private-key-file client-ca-file authorization-mode
	etcd-servers etcd-cafile etcd-certfile etcd-keyfile etcd-prefix
	service-account-key-file service-account-signing-key-file service-account-private-key-file service-account-issuer
	proxy-client-cert-file proxy-client-key-file requestheader-client-ca-file requestheader-allowed-names
	requestheader-username-headers requestheader-group-headers requestheader-extra-headers-prefix
	cluster-signing-cert-file cluster-signing-key-file root-ca-file
	cluster-name cluster-api-endpoint proxy-server-address
	enable-scheduler-estimator scheduler-estimator-service-namespace scheduler-estimator-service-prefix
	scheduler-estimator-ca-file scheduler-estimator-cert-file scheduler-estimator-key-file
	name data-dir wal-dir config-file force-new-cluster initial-cluster initial-cluster-token initial-cluster-state
	listen-client-urls listen-peer-urls listen-metrics-urls advertise-client-urls initial-advertise-peer-urls
	client-cert-auth cert-file key-file trusted-ca-file
	peer-client-cert-auth peer-cert-file peer-key-file peer-trusted-ca-file peer-cert-allowed-cn`)

// TuningValues are a Tuning as the charts read it.
type TuningValues struct {
	Resources struct {
		Requests map[string]string `json:"requests,omitempty"`
		Limits   map[string]string `json:"limits,omitempty"`
	} `json:"resources"`
	Args []string `json:"args,omitempty"`
}

// Values puts the flags in order, and keeps Kubernetes from expanding a $(NAME) in them.
func (t Tuning) Values() (values TuningValues) {
	values.Resources.Requests = t.Requests
	values.Resources.Limits = t.Limits
	for _, name := range slices.Sorted(maps.Keys(t.Flags)) {
		values.Args = append(values.Args, "--"+name+"="+strings.ReplaceAll(t.Flags[name], "$", "$$"))
	}
	var gates []string
	for _, name := range slices.Sorted(maps.Keys(t.FeatureGates)) {
		gates = append(gates, fmt.Sprintf("%s=%t", name, t.FeatureGates[name]))
	}
	if gates != nil {
		values.Args = append(values.Args, "--feature-gates="+strings.Join(gates, ","))
	}
	return values
}
