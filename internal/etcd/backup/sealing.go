package backup

import (
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const ageAnswer = "age"

func sealingProbe() host.Probe {
	return host.ProbeFiles(store.RecipientsPath) + host.ProbeScript(ageAnswer, "command -v age")
}

// CompareSealing says what a member lacks to seal its snapshots as wanted, which is nil for no backup.
// InstallAge is a script that does that.
func CompareSealing(wanted *Spec, seen host.Snapshot, installAge host.Script) (repair host.Repair) {
	if wanted == nil || len(wanted.EncryptTo) == 0 {
		if _, exists := seen.Files[store.RecipientsPath]; exists {
			remove := host.Call("rm", "-f", store.RecipientsPath)
			repair.Add(store.RecipientsPath+" exists; want no sealed snapshots", remove)
		}
		return repair
	}
	if !seen.Answers[ageAnswer].OK {
		repair.Add("lacks the program age, which seals its snapshots", installAge)
	}
	recipients := strings.Join(wanted.EncryptTo, "\n") + "\n"
	file := host.File{Path: store.RecipientsPath, Content: recipients, Mode: host.Private}
	if problem := file.Problem(seen); problem != "" {
		repair.Add(problem, host.Put(file))
	}
	return repair
}
