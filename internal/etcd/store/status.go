package store

import (
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// MemberStatus is what a running member tells about itself and its cluster.
type MemberStatus struct {
	// Peers is the member list. Only a member that is part of a quorum gives it.
	Peers     []Peer
	ClusterID uint64
	Leads     bool
	Alarms    []string
	// Record is the control plane's, from the member's own data. So a member without quorum gives it too.
	Record *Record
	// PendingLearners holds the peer URLs of the learners that Slipway has added and not yet promoted.
	PendingLearners []string
}

// StatusProbe reads, on a member, all that ParseStatus needs.
func StatusProbe(port int) host.Probe {
	return query("members", port, "member", "list") +
		query("status", port, "endpoint", "status") +
		query("notes", port, "get", "--consistency=s", "--prefix", publicPrefix)
}

type endpointStatus struct {
	Status struct {
		Header struct {
			ClusterID uint64 `json:"cluster_id"`
			MemberID  uint64 `json:"member_id"`
		}
		Leader uint64
		Errors []string
	}
}

// ParseStatus reads the answers to StatusProbe.
func ParseStatus(answers map[string]host.Answer) MemberStatus {
	var status MemberStatus
	if list, ok := decode[memberList](answers["members"]); ok {
		status.Peers = list.Members
	}
	if endpoints, ok := decode[[]endpointStatus](answers["status"]); ok && len(endpoints) == 1 {
		own := endpoints[0].Status
		status.ClusterID = own.Header.ClusterID
		status.Leads = own.Leader == own.Header.MemberID
		for _, complaint := range own.Errors {
			if _, alarm, found := strings.Cut(complaint, "alarm:"); found {
				status.Alarms = append(status.Alarms, strings.TrimSpace(alarm))
			}
		}
	}
	public, _ := decode[entries](answers["notes"])
	for _, entry := range public.Kvs {
		if url, found := strings.CutPrefix(string(entry.Key), learnerPrefix); found {
			status.PendingLearners = append(status.PendingLearners, url)
		}
	}
	status.Record = findRecord(public.Kvs)
	return status
}
