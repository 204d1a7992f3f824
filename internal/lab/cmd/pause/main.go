//go:build linux

// Command pause stands in for Kubernetes' pause image: it holds a pod's
// namespaces open until it is told to stop.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

func main() {
	// `kubeadm upgrade` runs `/pause -v` as a Job, and waits for it to finish.
	if slices.Contains(os.Args[1:], "-v") {
		fmt.Println("pause (Slipway lab)")
		return
	}
	// With SIGCHLD ignored, the kernel reaps the orphans that process 1 inherits.
	signal.Ignore(syscall.SIGCHLD)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM)
	<-stop
}
