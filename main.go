// Command terraform-provider-slipway is started by Terraform or OpenTofu.
// With "fetch", it fills a folder for an offline site.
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
	var err error
	if flag.Arg(0) == "fetch" {
		log.SetFlags(0)
		err = fetch(flag.Args()[1:])
	} else {
		err = provider.Serve(context.Background(), version, *debug)
	}
	if err != nil {
		log.Fatal(err)
	}
}
