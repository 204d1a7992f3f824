package provider

import "strings"

// hostsNamed puts hN at 192.0.2.N.
func hostsNamed(names ...string) object {
	hosts := object{}
	for _, name := range names {
		hosts[name] = object{"address": "192.0.2." + strings.TrimPrefix(name, "h")}
	}
	return hosts
}

// example is a valid configuration of the resource, on refs that the provider itself has planned.
func (tf terraform) example(kind string) object {
	switch kind {
	case etcdResource:
		return object{"name": "prod", "version": "3.6.17", "members": hostsNamed("h1", "h2", "h3")}
	case planeResource:
		return object{"name": "prod", "kubernetes_version": "1.34.3", "nodes": hostsNamed("h1", "h2", "h3"), "etcd": tf.ref(etcdResource, nil)}
	case poolResource:
		return object{"name": "workers", "nodes": hostsNamed("h4", "h5"), "cluster": tf.ref(planeResource, nil)}
	}
	return object{}
}

func (tf terraform) ref(kind string, changes object) object {
	return tf.create(kind, tf.example(kind).with(changes))["ref"].(object)
}
