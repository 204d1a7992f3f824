package provider

import "testing"

func TestValidateChecksTheSettingsOfNodesAndNetwork(t *testing.T) {
	file := func(fields object) object { return object{"host": object{"file": []any{fields}}} }
	dns := func(fields object) object { return object{"dns": fields} }
	for _, c := range []edit{
		{name: "a virtual IP among the pods", kind: planeResource, at: "virtual_ip", text: "lies within pod_cidr",
			to: object{"virtual_ip": object{"address": "10.244.0.9"}}},
		{name: "a virtual IP beside a load balancer", kind: planeResource, at: "virtual_ip",
			text: "your own load balancer",
			to:   object{"virtual_ip": object{"address": "192.0.2.100"}, "control_plane_endpoint": "lb.example:6443"}},
		{name: "a virtual IP with no address", kind: planeResource, at: "virtual_ip", text: "needs an address",
			to: object{"virtual_ip": object{}}},
		{name: "a forwarded zone with the cluster's names", kind: planeResource, at: "dns.forward.local",
			text: "CoreDNS must answer itself", to: dns(object{"forward": object{"local": []any{"192.0.2.53"}}})},
		{name: "a taint that CoreDNS does not tolerate", kind: planeResource, at: "taints", text: "does not tolerate",
			to: object{"taints": []any{"dedicated=infra:NoSchedule"}}},
		{name: "a name server on the loopback", kind: planeResource, at: "dns.upstreams", text: "CoreDNS itself",
			to: dns(object{"upstreams": []any{"127.0.0.53"}})},
		{name: "a misspelt field of kube-proxy", kind: planeResource, at: "kube_proxy.extra_config", text: "strictArp",
			to: object{"kube_proxy": object{"extra_config": "ipvs: {strictArp: true}"}}},
		{name: "kube-proxy's mode", kind: planeResource, at: "kube_proxy.extra_config", text: "managed by Slipway",
			to: object{"kube_proxy": object{"extra_config": "mode: ipvs"}}},
		{name: "a sysctl that nodes need", kind: poolResource, at: "host.sysctls.net.ipv4.ip_forward", text: "managed",
			to: object{"host": object{"sysctls": object{"net.ipv4.ip_forward": "0"}}}},
		{name: "a package that is a flag", kind: poolResource, at: "host.packages", text: "a package's name",
			to: object{"host": object{"packages": []any{"--purge"}}}},
		{name: "a file of the kubelet's", kind: poolResource, at: "host.file.path", text: "is managed by",
			to: file(object{"path": "/var/lib/kubelet/config.yaml", "content": "a"})},
		{name: "labels of an unknown node", kind: poolResource, at: "node_labels.other", text: "nodes has no",
			to: object{"node_labels": object{"other": object{"a": "b"}}}},
		{name: "a reboot with no ID", kind: poolResource, at: "reboot", text: "needs an id",
			to: object{"reboot": object{"command": "true"}}},
	} {
		t.Run(c.name+" is an error", func(t *testing.T) {
			tf := newTerraform(t)
			expectError(t, tf.validate(c.kind, tf.example(c.kind).with(c.to)), c.at, c.text)
		})
	}
}

func dualStack(address string) object {
	return object{
		"pod_cidr_v6": "fd00:10:244::/56", "service_cidr_v6": "fd00:10:96::/112",
		"nodes": object{"h1": object{"address": "192.0.2.1", "internal_address_v6": address}},
	}
}

func TestValidateChecksDualStackAndKubeProxy(t *testing.T) {
	for _, c := range []edit{
		{name: "one IPv6 range", at: "pod_cidr_v6", text: "or neither", to: object{"pod_cidr_v6": "fd00::/56"}},
		{name: "IPv6 ranges that overlap", at: "pod_cidr_v6", text: "overlaps service_cidr_v6",
			to: object{"pod_cidr_v6": "fd00::/56", "service_cidr_v6": "fd00::/112"}},
		{name: "too large a range of Services", at: "service_cidr_v6", text: "from /108",
			to: object{"pod_cidr_v6": "fd00::/56", "service_cidr_v6": "fd01::/64"}},
		{name: "a host among the pods", at: "nodes", text: "lies within pod_cidr_v6", to: dualStack("fd00:10:244::1")},
		{name: "a link-local address", at: "nodes.h1.internal_address_v6", text: "other hosts can reach",
			to: dualStack("fe80::1")},
		{name: "kube-router without kube-proxy", at: "kube_proxy_mode", text: "needs kube-proxy",
			to: object{"kube_proxy_mode": "none"}},
	} {
		t.Run(c.name+" is an error", func(t *testing.T) {
			tf := newTerraform(t)
			expectError(t, tf.validate(planeResource, tf.example(planeResource).with(c.to)), c.at, c.text)
		})
	}
}

func TestPlanRefusesChangesOfTheNetworkAndMissingFiles(t *testing.T) {
	expectRefused(t, []edit{
		{"a node without its IPv6 address", planeResource, dualStack("fd00::1"), dualStack(""), "nodes.h1", "needs an"},
		{"another IPv6 address", planeResource, dualStack("fd00::1"), dualStack("fd00::2"), "nodes.h1", "has fd00::1"},
		{
			"taking kube-proxy out", planeResource,
			object{"cni": "none"}, object{"kube_proxy_mode": "none"}, "kube_proxy_mode", "for a new cluster",
		},
		{
			"a flag whose file no block has", planeResource, nil,
			object{"extra_args": object{"scheduler": object{"config": "/etc/kubernetes/files/mine.yaml"}}},
			"extra_args", `no files block has the name "mine.yaml"`,
		},
	})
}
