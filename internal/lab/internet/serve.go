// Package internet plays upstream for the lab: DNS, downloads, an apt repository and a registry.
package internet

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/miekg/dns"

	"github.com/slipway/terraform-provider-slipway/internal/lab/keys"
	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
)

// Serve listens on address, calls ready, and serves until a server fails.
// It is meant to be all that its process does.
func Serve(ctx context.Context, address netip.Addr, ready func()) error {
	certificate, err := keys.ServerCertificate(layout.CACert(), layout.CAKey(), names())
	if err != nil {
		return err
	}
	log, err := os.OpenFile(layout.RequestLog, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	var config net.ListenConfig
	udp, err := config.ListenPacket(ctx, "udp", netip.AddrPortFrom(address, 53).String())
	if err != nil {
		return err
	}
	tcp := map[uint16]net.Listener{}
	for _, port := range []uint16{53, 80, 443} {
		tcp[port], err = config.Listen(ctx, "tcp", netip.AddrPortFrom(address, port).String())
		if err != nil {
			return err
		}
	}
	ready()

	server := &http.Server{Handler: logged(log, switched(web{layout.Parts()})), ReadHeaderTimeout: time.Minute}
	secure := tls.NewListener(tcp[443], &tls.Config{Certificates: []tls.Certificate{certificate}})
	failed := make(chan error, 4)
	go func() { failed <- dns.ActivateAndServe(nil, udp, resolver{address}) }()
	go func() { failed <- dns.ActivateAndServe(tcp[53], nil, resolver{address}) }()
	go func() { failed <- server.Serve(tcp[80]) }()
	go func() { failed <- server.Serve(secure) }()
	return <-failed
}

func switched(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := os.Stat(layout.Offline); err == nil {
			http.Error(w, "the lab's internet is off", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
