package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"os"
	"os/signal"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
)

// fetch fills a folder for an offline site, from the list on stdin.
func fetch(args []string) error {
	const usage = "usage: terraform output -raw NAME | terraform-provider-slipway fetch [-zone cn] FOLDER"
	const longestList = 1 << 20
	flags := flag.NewFlagSet("fetch", flag.ExitOnError)
	zoneName := flags.String("zone", "", "download from the mirrors of this zone: cn")
	_ = flags.Parse(args) // It exits on an error.
	zone, known := artifact.Zones[*zoneName]
	if flags.NArg() != 1 || !known && *zoneName != "" {
		return errors.New(usage)
	}
	text, err := io.ReadAll(io.LimitReader(os.Stdin, longestList+1))
	if err != nil || len(text) == 0 || len(text) > longestList {
		return errors.Join(err, errors.New("the list is empty, or longer than 1 MiB\n"+usage))
	}
	list, err := artifact.ParseList(string(text))
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return artifact.Gather(ctx, list, flags.Arg(0), zone, os.Stderr)
}
