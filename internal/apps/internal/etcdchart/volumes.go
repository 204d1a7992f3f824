package etcdchart

import (
	"fmt"
	"path"
)

// Volume is one claim of an installation. It mirrors what templates/_volumes.tpl renders.
type Volume struct {
	Claim string
	// Node and Folder are empty for a volume of a StorageClass.
	Node, Folder string
	// evidence is a directory that exists once the volume has been used.
	evidence string
}

// MemberName is that of a member, and of its pod, in the etcd with the given name.
func MemberName(name string, member int) string { return fmt.Sprintf("%s-%d", name, member) }

// DataClaim is the claim that holds a member's data, in the folder etcd.
func DataClaim(name string, member int) string { return "data-" + MemberName(name, member) }

// EtcdVolumes lists the volumes of the members of the etcd with the given name.
func (s Spec) EtcdVolumes(namespace, name string) []Volume {
	volumes := make([]Volume, s.Members)
	for i := range volumes {
		volumes[i] = s.volume(namespace, DataClaim(name, i), i)
		volumes[i].evidence = path.Join(volumes[i].Folder, "etcd")
	}
	return volumes
}

// AppVolume is a volume that is not etcd's. It is on the first local node.
func (s Spec) AppVolume(namespace, claim string) Volume { return s.volume(namespace, claim, 0) }

func (s Spec) volume(namespace, claim string, turn int) Volume {
	if len(s.Nodes) == 0 {
		return Volume{Claim: claim}
	}
	folder := path.Join(s.Path, namespace, claim)
	return Volume{Claim: claim, Node: s.Nodes[turn%len(s.Nodes)], Folder: folder, evidence: folder}
}
