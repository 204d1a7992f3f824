package node

import (
	"strconv"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// ReservationsAnswer is the entry of Snapshot.Answers that counts the pod addresses which the CNI has given out.
const ReservationsAnswer = "reservations"

func reservationsProbe() host.Probe {
	return host.ProbeScript(ReservationsAnswer, "set -- "+reservationDir+`/[0-9]*; echo "$#"`)
}

// freeLeakedAddresses is for a node whose pod range is used up by sandboxes that are gone, as crashes leave it.
// No new pod starts there, and nothing shows that until one is scheduled.
func (n *Node) freeLeakedAddresses() (plan converge.Plan) {
	reserved, err := strconv.Atoi(strings.TrimSpace(n.Answers[ReservationsAnswer].Output))
	if err != nil || n.Object == nil || !podRangeOf(*n.Object).IsValid() {
		return plan
	}
	const notForPods = 3 // The network's address, the bridge's and the broadcast address.
	podRange := podRangeOf(*n.Object)
	capacity := 1<<(podRange.Addr().BitLen()-podRange.Bits()) - notForPods
	running := len(sandboxLine.FindAllString(n.Answers[SandboxesAnswer].Output, -1))
	// A node that is really full has about as many sandboxes as addresses.
	if reserved < capacity || running > capacity*9/10 {
		return plan
	}
	plan.Drift(n.Name, "its pod range %s is used up by pods that are gone; want their addresses freed", podRange)
	const settleSeconds = 10
	script := freeAddressesScript(reservationDir, taskDir, settleSeconds)
	plan.Then(n.ScriptStep(StepFreeAddresses, "free leaked pod addresses", script))
	return converge.WithKind(FindingPodRange, plan)
}

func freeAddressesScript(reservations, tasks string, seconds int) host.Script {
	return host.Script(host.Render(templates, "free-addresses.sh", struct {
		Reservations, Tasks string
		Seconds             int
	}{reservations, tasks, seconds}))
}
