//go:build acceptance && bench

package acceptance

import (
	"fmt"
	"syscall"
	"testing"
)

// BenchmarkScale plans five lab hosts, and then fifteen. Figures are in seconds.
func BenchmarkScale(b *testing.B) {
	lab(b, "up", "15")
	config := fiveHosts()
	for n := 6; n <= 15; n++ {
		config.workers = append(config.workers, fmt.Sprint("h", n))
	}
	useHosts(b, append(hosts("h1 h2 h3"), config.workers...)...)
	w := newWorkspace(b, config)
	var f figures
	for _, size := range []layout{fiveHosts(), config} {
		w.change(b, size)
		for range runs(b) {
			f.addWithLoad(b, fmt.Sprintf("plan of %d hosts", 3+len(size.workers)), func() { w.expectEmptyPlan(b) })
		}
	}
	f.print([2]string{"plan of 15 hosts", "plan of 5 hosts"})
}

// BenchmarkSimulatedScale plans pools of simulated workers, under a real control plane.
func BenchmarkSimulatedScale(b *testing.B) {
	real := useHosts(b, "h1", "h4")
	// A simulated worker has no kubelet to verify.
	config := layout{members: real[:1], servers: real[:1], workers: real[1:], plane: "verify_kubelets = false\n"}
	w := newWorkspace(b, config)
	w.apply(b)
	// These would act on Nodes that have no kubelet.
	config.plane += `extra_args { controller_manager = { controllers = "*,-nodelifecycle,-daemonset" } }`
	w.change(b, config)
	workers := simulateWorkers(b, w)
	var f figures
	for _, size := range []int{50, 500} {
		workers.grow(b, w, config, size)
		w.expectEmptyPlan(b) // This one notes the host keys.
		for range runs(b) {
			plan := w.command("plan", "-detailed-exitcode")
			f.add(fmt.Sprintf("simulated plan of %d, s", size), timed(func() {
				if out, err := plan.CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, out)
				}
			}))
			// The kernel gives the peak of the largest process: Terraform or the provider.
			f.add(fmt.Sprintf("simulated plan of %d, MiB", size),
				float64(plan.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10))
		}
	}
	f.print([2]string{"simulated plan of 500, s", "simulated plan of 50, s"},
		[2]string{"simulated plan of 500, MiB", "simulated plan of 50, MiB"})
}
