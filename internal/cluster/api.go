package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/inventory"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// healthLimit bounds one request to a component's health endpoint.
const healthLimit = 10 * time.Second

// Server is what an API server says of itself.
type Server struct {
	// Unready is empty for a server that is ready.
	Unready      string
	Version      compat.Version
	NoForwarding bool
}

// Connection is Slipway's own way into a cluster: through SSH, with a certificate that exists only in memory.
// So it works when the API is not reachable directly, and whatever has become of admin.conf.
type Connection struct {
	// Problem says why there is no client.
	Problem string
	// Servers are filed by name, and hold only those whose host answered.
	Servers map[string]Server
	CA      string
	CAKey   host.ObservedFile

	client *kube.Client
	direct map[string]*kube.Client
}

// Client talks to any API server that was ready.
func (c Connection) Client() *kube.Client { return c.client }

// Authority is the cluster's CA, with its key.
func (c Connection) Authority() pki.Pair { return pki.Pair{Cert: c.CA, Key: c.CAKey.Reveal()} }

// versions returns the oldest and newest among the API servers that answer, or zeros.
func (c Connection) versions() (oldest, newest compat.Version) {
	for _, server := range c.Servers {
		if !server.Version.IsZero() && (oldest.IsZero() || server.Version.Compare(oldest) < 0) {
			oldest = server.Version
		}
		if server.Version.Compare(newest) > 0 {
			newest = server.Version
		}
	}
	return oldest, newest
}

func serverProbe() host.Probe {
	return host.ProbeFiles(host.RoleKubelet.MarkerPath(), caPath, caKeyPath)
}

// Connect reaches the cluster through whichever of its control-plane hosts answer. It fails only when ctx ends.
func (r Ref) Connect(ctx context.Context, connector *host.Connector) (Connection, error) {
	var probes host.ProbeSet
	probes.Add(r.Servers, serverProbe())
	snapshots, err := connector.Observe(ctx, probes)
	if err != nil {
		return Connection{}, err
	}
	return r.connectThrough(ctx, connector, snapshots), nil
}

// connectThrough trusts only hosts whose marker has the ref's ID, since an address may have passed to another cluster.
func (r Ref) connectThrough(ctx context.Context, connector *host.Connector, snapshots host.Snapshots) Connection {
	var ours []host.Spec
	var reasons []string
	var connection Connection
	for _, server := range r.Servers {
		snapshot := snapshots.Of(server)
		switch marker, err := inventory.ReadMarker(snapshot, host.RoleKubelet); {
		case snapshot.Down != nil:
			reasons = append(reasons, server.Name+": "+snapshot.Down.Text)
		case err != nil:
			reasons = append(reasons, server.Name+": "+err.Error())
		case marker == nil || marker.ID != r.ID:
			reasons = append(reasons, server.Name+": is not in this cluster")
		default:
			ours = append(ours, server)
			if ca, key := snapshot.Files[caPath].Content, snapshot.Files[caKeyPath]; connection.CA == "" &&
				pki.KeyMatches(ca, key.Content) {
				connection.CA, connection.CAKey = ca, key
			}
		}
	}
	if connection.CA == "" {
		for _, server := range ours {
			reasons = append(reasons, server.Name+": lacks the cluster's CA")
		}
		connection.Problem = fmt.Sprintf(
			"no control-plane host of %q can be used (%s)",
			r.Name,
			strings.Join(reasons, "; "),
		)
		return connection
	}
	connection.open(ctx, connector, ours)
	return connection
}

func (c *Connection) open(ctx context.Context, connector *host.Connector, servers []host.Spec) {
	c.Servers, c.direct = map[string]Server{}, map[string]*kube.Client{}
	for _, server := range servers {
		client, err := apiClient(connector, c.Authority(), server)
		if err != nil {
			c.Problem = err.Error()
			return
		}
		c.direct[server.Name] = client
	}
	states := make([]Server, len(servers))
	converge.ForEach(
		connector.Parallel,
		servers,
		func(i int, server host.Spec) { states[i] = askServer(ctx, c.direct[server.Name]) },
	)
	for i, server := range servers {
		c.Servers[server.Name] = states[i]
	}
	ready := slices.DeleteFunc(slices.Clone(servers), func(s host.Spec) bool { return c.Servers[s.Name].Unready != "" })
	if len(ready) == 0 {
		c.Problem = "no API server is ready"
		return
	}
	var err error
	if c.client, err = apiClient(connector, c.Authority(), ready...); err != nil {
		c.Problem = err.Error()
	}
}

func askServer(ctx context.Context, client *kube.Client) Server {
	ctx, cancel := context.WithTimeout(ctx, healthLimit)
	defer cancel()
	version, err := client.Version(ctx)
	if err != nil {
		return Server{Unready: kube.Cause(err), NoForwarding: errors.Is(err, remote.ErrForwardingDisabled)}
	}
	return Server{Unready: client.Unready(ctx), Version: version}
}

// apiClient dials the servers in turn, each through its own host.
func apiClient(connector *host.Connector, ca pki.Pair, servers ...host.Spec) (*kube.Client, error) {
	const lifetime = 24 * time.Hour
	pair, err := ca.Issue(pki.Request{
		CommonName: "slipway", Groups: []string{"system:masters"}, Client: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(lifetime),
	})
	if err != nil {
		return nil, err
	}
	identity, err := tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.Cert))
	return kube.New(&rest.Config{Host: "https://kubernetes", Transport: &http.Transport{
		TLSClientConfig: &tls.Config{
			RootCAs:      roots,
			Certificates: []tls.Certificate{identity},
			MinVersion:   tls.VersionTLS12,
		},
		ForceAttemptHTTP2:   true,
		IdleConnTimeout:     30 * time.Second,
		TLSHandshakeTimeout: healthLimit,
		DialContext: func(ctx context.Context, network, _ string) (conn net.Conn, err error) {
			for _, server := range servers {
				if conn, err = connector.Host(server).Dial(ctx, network, server.At(apiPort)); err == nil {
					break
				}
			}
			return conn, err
		},
	}})
}

// askLocally gets a health endpoint on the host's loopback.
func askLocally(ctx context.Context, h host.Host, url string) error {
	client := http.Client{Timeout: healthLimit, Transport: &http.Transport{
		DialContext:       h.Dial,
		DisableKeepAlives: true,
		TLSClientConfig: &tls.Config{
			InsecureSkipVerify: true,
		}, //nolint:gosec // Self-signed, reached through SSH, and sent nothing.
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return errors.New(kube.Cause(err))
	}
	if err := response.Body.Close(); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("%s answers %s", url, response.Status)
}

// PublicURL is where users reach the API: the load balancer, or else the first API server that is ready.
func (r Ref) PublicURL(connection Connection) string {
	if r.Endpoint != "" {
		return "https://" + r.Endpoint
	}
	first := slices.IndexFunc(r.Servers, func(s host.Spec) bool {
		server, answered := connection.Servers[s.Name]
		return answered && server.Unready == ""
	})
	return "https://" + net.JoinHostPort(publicAddress(r.Servers[max(0, first)]), strconv.Itoa(apiPort))
}

// InternalURL is the load balancer, or else the first API server on the cluster's own network.
func (r Ref) InternalURL() string { return "https://" + cmp.Or(r.Endpoint, r.Servers[0].At(apiPort)) }
