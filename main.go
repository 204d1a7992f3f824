// Command terraform-provider-slipway is started by Terraform or OpenTofu.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/slipway/terraform-provider-slipway/internal/provider"
)

// version is set at build time.
var version = "dev"

func main() {
	debug := flag.Bool("debug", false, "wait for Terraform to attach, for use with a debugger")
	flag.Parse()
	if err := provider.Serve(context.Background(), version, *debug); err != nil {
		log.Fatal(err)
	}
}
