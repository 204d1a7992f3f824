package controlplane

import (
	"maps"
	"path"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/rotation"
)

// keys are what all control-plane nodes share, as etcd keeps it: by the name of the file in cluster.PKIDir.
// In a rotation, those that are trusted and do not sign have otherPrefix before that name.
type keys map[string]string

const otherPrefix = "other/"

// chainName holds the CA as the former ones have signed it. Servers show that after their own certificate,
// so a program that has read only a former CA goes on working. It gives the former keys no rights.
var chainName = path.Base(cluster.CAChainPath)

// caNames are the cluster's CAs, without the ends of their files' names.
var caNames = []string{"ca", "front-proxy-ca"}

func keysIn(view store.View) keys {
	k := keys{}
	for name, file := range view.Secrets {
		k[name] = file.Reveal()
	}
	return k
}

// newKeys makes a set of keys. Rename gives each CA its name.
// The cluster's CA uses RSA, whose signatures are the same each time, which a stable kubeconfig needs.
func newKeys(now time.Time, rename func(string) string) (keys, error) {
	ca, err := pki.NewCA(rename("kubernetes"), pki.RSA, now)
	if err != nil {
		return nil, err
	}
	proxy, err := pki.NewCA(rename("front-proxy-ca"), pki.ECDSA, now)
	if err != nil {
		return nil, err
	}
	key, public, err := pki.NewSigningKey()
	return keys{
		"ca.crt":             ca.Cert,
		"ca.key":             ca.Key,
		"front-proxy-ca.crt": proxy.Cert,
		"front-proxy-ca.key": proxy.Key,
		"sa.pub":             public,
		"sa.key":             key,
	}, err
}

func (k keys) authority(name string) pki.Pair {
	return pki.Pair{Cert: k[name+".crt"], Key: k[name+".key"]}
}

// trusted is the content of a public file: what signs, and then the other.
func (k keys) trusted(name string) string { return k[name] + k[otherPrefix+name] }

// split returns the keys that sign, and the others.
func (k keys) split() (signing, other keys) {
	signing, other = keys{}, keys{}
	for name, content := range k {
		if plain, isOther := strings.CutPrefix(name, otherPrefix); isOther {
			other[plain] = content
		} else {
			signing[name] = content
		}
	}
	return signing, other
}

func (k keys) alsoTrusting(other keys) keys {
	all := maps.Clone(k)
	for name, content := range other {
		all[otherPrefix+name] = content
	}
	return all
}

// after returns the keys as a move leaves them.
func (k keys) after(move rotation.Move, now time.Time) (keys, error) {
	signing, other := k.split()
	switch {
	case move.Drops():
		return signing, nil
	case move.Exchanges():
		return other.alsoTrusting(signing), nil
	}
	fresh, err := newKeys(now, func(name string) string { return pki.LaterName(name, now) })
	if err != nil {
		return nil, err
	}
	link, err := signing.authority("ca").Resign(fresh["ca.crt"])
	// The chain leads to the last two CAs, so that it does not grow with each rotation.
	fresh[chainName] = link + pki.Signer(signing[chainName])
	return signing.alsoTrusting(fresh), err
}

// renewed gives both CAs ten more years, with the same keys.
func (k keys) renewed(now time.Time) (keys, error) {
	next := maps.Clone(k)
	for _, name := range caNames {
		pair, err := k.authority(name).Renew(now)
		if err != nil {
			return nil, err
		}
		next[name+".crt"] = pair.Cert
	}
	return next, nil
}

// SharedFiles are the keys and CAs that a control-plane node gets from etcd. ca.crt, which every node has, is left out.
func SharedFiles(view store.View) []host.File {
	k := keysIn(view)
	files := []host.File{{Path: kubeadm.EtcdCAPath, Content: view.CA, Mode: host.Public}}
	for _, name := range kubeadm.SharedKeyNames[1:] {
		file := host.File{Path: path.Join(cluster.PKIDir, name), Content: k.trusted(name), Mode: host.Public}
		if strings.HasSuffix(name, ".key") {
			file.Content, file.Mode = k[name], host.Private
		}
		files = append(files, file)
	}
	return files
}

// compareRotationFiles keeps the two files that only a cluster with a rotation has.
func (in *input) compareRotationFiles(seen host.Snapshot, repair *host.Repair) {
	manifest := seen.Files[kubeadm.ControllerManager.ManifestPath()].Content
	var signer string
	if in.spec.hasSignerFile() || strings.Contains(manifest, kubeadm.SignerPath) {
		signer = in.keys["ca.crt"]
	}
	for _, file := range []host.File{
		{Path: kubeadm.SignerPath, Content: signer, Mode: host.Public},
		{Path: cluster.CAChainPath, Content: in.keys[chainName], Mode: host.Public},
	} {
		_, exists := seen.Files[file.Path]
		switch problem := file.Problem(seen); {
		case file.Content != "" && problem != "":
			repair.Add(problem, host.Put(file))
		case file.Content == "" && exists:
			repair.Add(file.Path+" is left from a rotation", host.Call("rm", "-f", file.Path))
		}
	}
}
