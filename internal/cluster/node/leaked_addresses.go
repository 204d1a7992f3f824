package node

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// ReservationsAnswer is the entry of Snapshot.Answers that counts the IPv4 addresses which the CNI has given out.
const ReservationsAnswer = "reservations"

func reservationsProbe() host.Probe {
	return host.ProbeScript(ReservationsAnswer, "set -- "+reservationDir+`/[0-9]*.*; echo "$#"`)
}

// leaksFillRange reports whether sandboxes that are gone hold nearly all the addresses that running ones leave.
// The range need not be full: the address of one pod that has just ended must not hide the fault.
// A few reservations without a sandbox are normal, since a starting pod gets its address first.
func leaksFillRange(podRange netip.Prefix, reserved, running int) bool {
	const notForPods = 3 // The network's address, the bridge's and the broadcast address.
	capacity := 1<<(podRange.Addr().BitLen()-podRange.Bits()) - notForPods
	leaked := reserved - running
	return leaked > capacity/10 && leaked > (capacity-running)*9/10
}

// freeLeakedAddresses is for a node whose pod range is being used up by sandboxes that are gone, as crashes leave it.
// New pods soon fail to start there, and nothing shows that until they are scheduled.
func (n *Node) freeLeakedAddresses() (plan converge.Plan) {
	reserved, err := strconv.Atoi(strings.TrimSpace(n.Answers[ReservationsAnswer].Output))
	if err != nil || n.Object == nil || len(podRangesOf(*n.Object)) == 0 {
		return plan
	}
	podRange := podRangesOf(*n.Object)[0] // An IPv6 range is too large to fill.
	isIPv6 := func(match []string) bool { return strings.Contains(match[2], ":") }
	running := len(slices.DeleteFunc(sandboxLine.FindAllStringSubmatch(n.Answers[SandboxesAnswer].Output, -1), isIPv6))
	if !leaksFillRange(podRange, reserved, running) {
		return plan
	}
	plan.Drift(n.Name, "its pod range %s is being used up by pods that are gone; want their addresses freed", podRange)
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
