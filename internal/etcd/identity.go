package etcd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// clusterIdentity is what all members of one cluster share. A bootstrap makes it, and a restore replaces it.
type clusterIdentity struct {
	// Of the Marker, only the fields that markerFor copies count.
	inventory.Marker
	// authority is the CA whose fingerprint is in the Marker. A part that no host has is empty.
	authority pki.Pair
}

// findIdentity goes by the marker that has seen the most restores.
// It takes the CA's certificate and key from whichever hosts still have them.
func findIdentity(hosts []inventory.HostState) clusterIdentity {
	var id clusterIdentity
	for _, h := range hosts {
		if h.Marker != nil && h.Marker.CA != "" && (id.CA == "" || len(h.Marker.Restores) > len(id.Restores)) {
			id.Marker = *h.Marker
		}
	}
	// The shortest file is the one to which nobody has added anything.
	for _, h := range hosts {
		cert := h.Files[store.CAPath].Content
		if id.isCAOf(h) && (id.authority.Cert == "" || len(cert) < len(id.authority.Cert)) {
			id.authority.Cert = cert
		}
	}
	for _, h := range hosts {
		if key := h.Files[store.CAKeyPath]; pki.KeyMatches(id.authority.Cert, key.Content) {
			id.authority.Key = key.Reveal()
			break
		}
	}
	return id
}

// isCAOf reports whether the host has this cluster's CA certificate.
func (id clusterIdentity) isCAOf(h inventory.HostState) bool {
	return id.CA != "" && pki.Fingerprint(h.Files[store.CAPath].Content) == id.CA
}

// chooseIdentity returns a new identity when a restore or a bootstrap begins, and otherwise the hosts' own.
func (d *diff) chooseIdentity(freshCA pki.Pair, freshToken string) clusterIdentity {
	var id clusterIdentity
	switch {
	case d.restoring && !slices.Contains(d.identity.Restores, d.spec.Restore.ID):
		// The new CA shuts out old members and API servers that could not be reached.
		id.authority, id.Token = freshCA, freshToken
		id.Restores = append(slices.Clone(d.identity.Restores), d.spec.Restore.ID)
		id.Snapshot = d.snapshot.SHA256
		id.RevisionBump = d.snapshot.RevisionBump(d.now)
	case d.bootstrapping && !d.hasData():
		// An interrupted create goes on with the CA and the token that it has written.
		id.authority, id.Token = d.identity.authority, cmp.Or(d.identity.Token, freshToken)
		if id.authority.Key == "" {
			id.authority = freshCA
		}
	default:
		return d.identity
	}
	id.CA, id.InitialCluster = pki.Fingerprint(id.authority.Cert), d.initialCluster()
	return id
}

func (d *diff) hasData() bool { return d.has(func(m *member) bool { return m.HasWAL }) }

// initialCluster is the value of ETCD_INITIAL_CLUSTER for a bootstrap or a restore. Markers hold this text.
func (d *diff) initialCluster() string {
	pairs := make([]string, len(d.Hosts))
	for i, spec := range d.Hosts {
		pairs[i] = spec.Name + "=" + d.spec.peerURL(spec)
	}
	return strings.Join(pairs, ",")
}

// markerFor is what the member's marker should be.
func (d *diff) markerFor(m *member) inventory.Marker {
	marker, id := d.MarkerFor(m.HostState), d.wantedIdentity
	marker.CA = id.CA
	marker.Token = id.Token
	marker.InitialCluster = id.InitialCluster
	marker.Restores = id.Restores
	marker.Snapshot = id.Snapshot
	marker.RevisionBump = id.RevisionBump
	return marker
}

func putMarker(marker inventory.Marker) host.Script { return host.Put(marker.File(host.RoleEtcd)) }

// compareIdentity compares the member's marker and certificates.
// The leaves to issue are not part of the repair, because making a key is not pure.
func (d *diff) compareIdentity(m *member) (repair host.Repair, toIssue []host.LeafCertificate) {
	marker, ca := d.markerFor(m), d.wantedIdentity.authority
	if d.Unclaimed(m.HostState) || m.Marker.CA != marker.CA || m.Marker.InitialCluster != marker.InitialCluster {
		repair.Add(host.RoleEtcd.MarkerPath()+" does not name this cluster as its owner", putMarker(marker))
	}
	d.compareUser(m, &repair)
	if ca.Key == "" {
		return repair, nil
	}
	for _, file := range caFiles(ca) {
		if problem := file.Problem(m.Snapshot); problem != "" {
			repair.Add(problem, host.Put(file))
		}
	}
	for _, leaf := range d.leavesOf(m) {
		if problem := leaf.Problem(m.Snapshot, ca.Cert, d.now, d.spec.RenewBefore); problem != "" {
			repair.Add(problem, "")
			toIssue = append(toIssue, leaf)
		} else {
			restrictKey(m, leaf, &repair)
			if leaf.KeyOwner != "" {
				compareCertificateAccess(m, leaf, &repair)
			}
		}
	}
	return repair, toIssue
}
