package provider

import (
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
)

func TestValidatePutsEachErrorOnItsAttribute(t *testing.T) {
	setup := newTerraform(t)
	etcdRef, planeRef := setup.ref(etcdResource, nil), setup.ref(planeResource, nil)
	member := func(entry object) object { return object{"members": object{"h1": entry}} }
	for _, c := range []struct {
		name, kind string
		change     object
		at, text   string
	}{
		{"a misspelt host setting", etcdResource, member(object{"address": "192.0.2.1", "ssh_profle": "edge"}),
			"members.h1.ssh_profle", "not a host setting"},
		{"a misspelt host setting whose value is unknown", etcdResource,
			member(object{"address": "192.0.2.1", "prot": unknown}), "members.h1.prot", "not a host setting"},
		{"a host with no address", etcdResource, member(object{"port": "22"}), "members.h1", "address is required"},
		{"a user in the address", etcdResource, member(object{"address": "ops@192.0.2.1"}), "members.h1.address",
			"separate settings"},
		{"a host name with no internal address", etcdResource, member(object{"address": "h1.example.com"}),
			"members.h1", "set internal_address"},
		{"a port out of range", etcdResource, member(object{"address": "192.0.2.1", "port": "70000"}),
			"members.h1.port", "1 to 65535"},
		{"a host key that is none", etcdResource, member(object{"address": "192.0.2.1", "host_key": "nonsense"}),
			"members.h1.host_key", ""},
		{"an upper-case host name", poolResource, object{"nodes": object{"H4": object{"address": "192.0.2.4"}}},
			"nodes.H4", "lowercase"},
		{"no hosts", planeResource, object{"nodes": object{}}, "nodes", "at least 1"},
		{
			"the same address twice", poolResource,
			object{"nodes": hostsNamed("h4").with(object{"h5": object{"address": "192.0.2.4"}})},
			"nodes.h5", "h4 and h5 both have the address 192.0.2.4",
		},
		{
			"the same internal address twice", poolResource,
			object{"nodes": hostsNamed("h4").with(object{"h5": object{"address": "h5.example.com",
				"internal_address": "192.0.2.4"}})}, "nodes.h5", "both have",
		},

		{"an etcd that is too old", etcdResource, object{"version": "3.4.0"}, "version", "3.5"},
		{"a managed variable", etcdResource, object{"extra_env": object{"ETCD_DATA_DIR": "/data"}},
			"extra_env.ETCD_DATA_DIR", "managed by Slipway"},
		{"a variable that has an attribute", etcdResource, object{"extra_env": object{"ETCD_LOG_LEVEL": "debug"}},
			"extra_env.ETCD_LOG_LEVEL", "set log_level"},
		{"a flag in place of a variable", etcdResource, object{"extra_env": object{"--v": "1"}}, "extra_env.--v",
			"ETCD_SOME_FLAG"},
		{"a variable of two lines", etcdResource, object{"extra_env": object{"ETCD_X": "a\nb"}}, "extra_env.ETCD_X",
			"line break"},
		{"timers that etcd would refuse", etcdResource, object{"heartbeat_interval": 500}, "election_timeout", "5 " +
			"times"},
		{"one port for two purposes", etcdResource, object{"peer_port": 2379}, "client_port", "must differ"},
		{"a relative data folder", etcdResource, object{"data_dir": "data"}, "data_dir", "absolute path"},
		{"backups inside the data", etcdResource, object{"backup": object{"directory": "/var/lib/etcd/copies"}},
			"backup.directory", "outside data_dir"},
		{"a restore with no snapshot", etcdResource, object{"restore": object{"id": "friday"}}, "restore", "both id " +
			"and snapshot"},

		{"a version with no patch", planeResource, object{"kubernetes_version": "1.34"}, "kubernetes_version", "1.34"},
		{"a Kubernetes that is too old", planeResource, object{"kubernetes_version": "1.21.14"},
			"kubernetes_version", "1.22"},
		{"an address in place of a range", planeResource, object{"pod_cidr": "10.244.0.1/16"}, "pod_cidr", "write " +
			"10.244.0.0/16"},
		{"a range that is too small", planeResource, object{"pod_cidr": "10.244.0.0/25"}, "pod_cidr", "/8 to /24"},
		{"pods in the default range of Services", planeResource, object{"pod_cidr": "10.96.0.0/12"}, "pod_cidr",
			"overlaps service_cidr"},
		{"a host in the pods' range", planeResource, object{"nodes": object{"h1": object{"address": "10.244.3.1"}}},
			"nodes", "lies within pod_cidr"},
		{"an endpoint with no port", planeResource, object{"control_plane_endpoint": "api.example.com"},
			"control_plane_endpoint", "HOST:PORT"},
		{"a managed flag", planeResource, object{"extra_args": object{"api_server": object{"etcd_servers": "x"}}},
			"extra_args.api_server.etcd_servers", "managed"},
		{"a flag with its dashes", planeResource, object{"extra_args": object{"scheduler": object{"--v": "2"}}},
			"extra_args.scheduler.--v", "leading dashes"},
		{"system:masters as the administrators", planeResource, object{"admin_group": "system:masters"},
			"admin_group", "Kubernetes' own"},
		{"a misspelt component", planeResource, object{"component_versions": object{"containrd": "2.2.10"}},
			"component_versions.containrd", "containerd"},
		{"a containerd that is too old", planeResource, object{"component_versions": object{"containerd": "1.6.0"}},
			"component_versions", "too old"},
		{"a proxy mode that the version lacks", planeResource,
			object{"kubernetes_version": "1.22.4", "kube_proxy_mode": "nftables"}, "kube_proxy_mode", "1.31"},

		{"a cluster's ref for etcd", planeResource, object{"etcd": planeRef}, "etcd", `one of the kind "etcd" is ` +
			`needed`},
		{"etcd's ref for a cluster", poolResource, object{"cluster": etcdRef}, "cluster", `one of the kind ` +
			`"kubernetes" is needed`},
		{"part of a ref", poolResource, object{"cluster": object{"id": "x"}}, "cluster", "whole ref"},
		{"a ref and a kubeconfig", "slipway_cluster_health",
			object{"cluster": planeRef.with(object{"kubeconfig_path": "x"})}, "cluster", "exactly one"},
		{"neither a ref nor a kubeconfig", "slipway_cluster_health", object{"cluster": object{"name": "x"}},
			"cluster", "exactly one"},

		{"a taint with no effect", poolResource, object{"taints": []any{"gpu=yes"}}, "taints", ":NoSchedule"},
		{"the same taint twice", poolResource, object{"taints": []any{"gpu=a:NoSchedule", "gpu=b:NoSchedule"}},
			"taints", "only one taint"},
		{"the pool's own label", poolResource, object{"labels": object{"slipway/pool": "x"}}, "labels.slipway/pool",
			"set automatically"},
		{"no node to spare", poolResource, object{"max_unavailable": 0}, "max_unavailable", "between 1"},
		{"a managed field of the kubelet", poolResource, object{"kubelet": object{"extra_config": "staticPodPath: " +
			"/x"}}, "kubelet.extra_config", "managed"},
		{"a duration with no unit", poolResource, object{"drain": object{"timeout": "300"}}, "drain.timeout", "the " +
			"units are"},

		{"a file's name with a folder", planeResource,
			object{"files": []any{object{"name": "../x", "content": "x"}}}, "files.name", "a word"},
		{"a key in a file's content", planeResource, object{"files": []any{object{"name": "x",
			"content": "-----BEGIN PRIVATE KEY-----"}}}, "files.content", "as a source"},
		{"a file with no text", planeResource, object{"files": []any{object{"name": "x"}}}, "files.content", "one " +
			"(and only one)"},
		{"a URL with no checksum", crdsResource, object{"source": "https://example.com/crds.yaml"}, "sha256", "needs " +
			"a checksum"},
		{"a checksum for a folder", crdsResource, object{"sha256": strings.Repeat("0", 64)}, "sha256", "only for a " +
			"URL"},
		{"etcd's ref for a release", releaseResource, object{"cluster": etcdRef}, "cluster", `one of the kind ` +
			`"kubernetes" is needed`},
		{"a range of versions", releaseResource, object{"version": "^1.0"}, "version", "exact version"},
		{"a remote chart with no version", releaseResource, object{"version": nil}, "chart", "needs a version"},
		{"a local chart with a version", releaseResource, object{"chart": "./web"}, "chart", "leave version out"},
		{"a login in a repository's URL", releaseResource,
			object{"chart": "web", "repository": "https://me:pw@example.com"}, "repository", "helm_repository"},
		{"a file's name for its values", releaseResource, object{"values": []any{"values.yaml"}}, "values",
			`file("values.yaml")`},
		{"secret values that are not YAML", releaseResource, object{"secret_values_wo": []any{"a: " +
			"[b"}}, "secret_values_wo", "not valid YAML"},
		{"a Secret that would be in state", "slipway_manifests", object{"content": []any{
			"{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {b: c}}",
		}}, "content", "give it in secret_content_wo"},
		{"a file's name as content", "slipway_manifests", object{"content": []any{"rbac.yaml"}}, "content",
			"is not a Kubernetes object"},
		{"no manifests", "slipway_manifests", nil, "", "Set paths, content or secret_content_wo"},
		{"a post-renderer with no command", releaseResource, object{"post_render": object{}}, "post_render.command",
			"needs"},
		{"a dashboard on localhost", kuboardResource, object{"endpoint": "http://localhost:30080"}, "endpoint",
			"agents cannot reach"},
		{"Kuboard's published agent key", kuboardResource,
			object{"agent_key_wo": "32b7d6572c6255211b4eec9009e4a816"}, "agent_key_wo", "published default"},
		{"Kuboard's published password", kuboardResource,
			object{"builtin_login": object{"admin_password_wo": "Kuboard123"}}, "builtin_login.admin_password_wo",
			"published"},
		{"LDAP's port without TLS", kuboardResource, ldapLogin(object{"host": "ldap.example.com:389"}),
			"ldap_login.host", "usually 636"},
		{"a file's name as LDAP's CA", kuboardResource, ldapLogin(object{"ca_certificates": "ca.pem"}),
			"ldap_login.ca_certificates", "no PEM certificate"},
		{"a class and local nodes", kuboardResource, object{"storage": object{"class_name": "fast",
			"local_nodes": []any{"h4"}}}, "storage.class_name", "cannot be specified"},
		{"a login with no secret", kuboardResource, object{"github_login": object{"root_user": "ann",
			"client_id": "id"}}, "github_login.client_secret_wo", "needs"},
		{
			"two logins", kuboardResource, object{"builtin_login": object{},
				"github_login": object{"root_user": "ann", "client_id": "id", "client_secret_wo": "x"}},
			"github_login", "one way to log in",
		},
	} {
		t.Run(c.name+" is an error", func(t *testing.T) {
			tf := newTerraform(t)
			expectError(t, tf.validate(c.kind, tf.example(c.kind).with(c.change)), c.at, c.text)
		})
	}
}

func TestValidateWarns(t *testing.T) {
	for _, c := range []struct {
		name, kind string
		change     object
		at, text   string
	}{
		{"of an even number of members", etcdResource, object{"members": hostsNamed("h1", "h2")}, "members", "Use 1, " +
			"3 or 5"},
		{"of a version that has never been run", planeResource, object{"kubernetes_version": "1.30.0"},
			"kubernetes_version", "not been tested"},
	} {
		t.Run(c.name, func(t *testing.T) {
			tf := newTerraform(t)
			diags := tf.validate(c.kind, tf.example(c.kind).with(c.change))
			expectNoError(t, diags)
			expectOne(t, diags, tfprotov6.DiagnosticSeverityWarning, c.at, c.text)
		})
	}
}

func TestValidateAcceptsTheExample(t *testing.T) {
	tf := newTerraform(t)
	for _, kind := range []string{etcdResource, planeResource, poolResource, crdsResource, releaseResource,
		kuboardResource} {
		expectNone(t, tf.validate(kind, tf.example(kind)))
	}
}
