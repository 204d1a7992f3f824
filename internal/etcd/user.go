package etcd

import (
	"fmt"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// A hardened member runs as a user of its own, who owns the data and the member's key, and nothing else.

const (
	user = "etcd"
	// ownDataAccess is what data.sh prints of the data folder of a hardened member.
	ownDataAccess = "700 " + user + ":" + user
)

const addUser host.Script = `getent group ` + user + ` >/dev/null || quietly groupadd --system ` + user + `
id ` + user + ` >/dev/null 2>&1 || quietly useradd --system -g ` + user + ` -M -d / -s /bin/false ` + user + `
`

// needsUser is also true until the restart that ends the hardening, since etcd reads its key at each handshake.
func (d *diff) needsUser(m *member) bool {
	return d.spec.Hardened || strings.Contains(m.Files[host.UnitPath(store.Unit)].Content, "\nUser="+user+"\n")
}

// compareUser must come before a key is written for the user.
func (d *diff) compareUser(m *member, repair *host.Repair) {
	if d.needsUser(m) && m.UserID == nil {
		repair.Add("the user "+user+" is missing", addUser)
	}
}

// leavesOf are the member's certificates, with the owners of their keys.
func (d *diff) leavesOf(m *member) []host.LeafCertificate {
	all := leaves(m.Spec)
	for i := range all {
		if all[i].KeyPath == memberKeyPath && d.needsUser(m) {
			all[i].KeyOwner = user
		}
	}
	return all
}

// restrictKey adds to the repair what leaves the key to its owner alone.
func restrictKey(m *member, leaf host.LeafCertificate, repair *host.Repair) {
	key := m.Files[leaf.KeyPath]
	fix := host.Call("chown", user+":", leaf.KeyPath) + host.Call("chmod", "600", leaf.KeyPath)
	switch {
	case leaf.KeyOwner == "":
		repair.Restrict(m.Snapshot, leaf.KeyPath)
	case key.Mode != host.Private:
		repair.Add(host.AccessProblem(leaf.KeyPath, key, host.Private), fix)
	case m.UserID == nil || key.UID != *m.UserID:
		repair.Add(fmt.Sprintf("%s belongs to user %d, want %s", leaf.KeyPath, key.UID, user), fix)
	}
}

// compareCertificateAccess is for a certificate that the user must read. Root can read one of any mode.
func compareCertificateAccess(m *member, leaf host.LeafCertificate, repair *host.Repair) {
	if problem := host.AccessProblem(leaf.CertPath, m.Files[leaf.CertPath], host.Public); problem != "" {
		repair.Add(problem, host.Call("chown", "0:0", leaf.CertPath)+host.Call("chmod", "644", leaf.CertPath))
	}
}

// isLockedOut reports whether a restart would leave the member unable to reach its files.
func (d *diff) isLockedOut(m *member) bool { return d.spec.Hardened && m.ClosedFolder != "" }

// compareDataAccess is for a member that runs as it should. The unit itself sets the access at each start.
func (d *diff) compareDataAccess(m *member, repair *host.Repair) {
	if d.spec.Hardened && m.HasWAL && !repair.Start && !repair.Restart && m.DataAccess != ownDataAccess {
		dir := d.spec.DataDir + "/"
		repair.Add(fmt.Sprintf("%s has the mode and owner %s, want %s", d.spec.DataDir, m.DataAccess, ownDataAccess),
			host.Call("chown", user+":"+user, dir)+host.Call("chmod", "u=rwx,go=,ug-s", dir))
	}
}
