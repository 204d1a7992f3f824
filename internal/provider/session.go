package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/chart"
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// session is what resources share during one phase of a run. Its fleet is nil while the provider's settings are unknown.
type session struct {
	connector                   *host.Connector
	store                       *artifact.Store
	charts                      *chart.Library
	abandoned, abandonedMembers []string
	reach                       cluster.Reach
	progressLog                 string

	mutex sync.Mutex
	// rollouts are filed by cluster ID.
	rollouts map[string]*rollout
	// exclusives holds a *sync.Mutex for each name that a job has taken.
	exclusives sync.Map
	// nodePorts holds, by cluster and port, the resource that this plan has given it to.
	nodePorts sync.Map
	renames   renames
}

func newSession(config providerModel, diags *diag.Diagnostics) *session {
	env := environment{"SLIPWAY_", diags}
	local := func(at path.Path, name string) string {
		expanded, err := remote.ExpandHome(name)
		if err != nil {
			diags.AddAttributeError(at, "Invalid path", err.Error())
		}
		return expanded
	}
	artifacts := path.Root("artifacts")
	options := artifact.Options{
		Source:   local(artifacts.AtName("source"), env.text(config.Artifacts.Source, "ARTIFACTS_SOURCE")),
		CacheDir: local(artifacts.AtName("cache_dir"), env.text(config.Artifacts.CacheDir, "CACHE_DIR")),
	}
	zoneName := env.text(config.Artifacts.Zone, "ARTIFACTS_ZONE")
	zone, known := artifact.Zones[zoneName]
	if !known && zoneName != "" {
		diags.AddAttributeError(artifacts.AtName("zone"), "Invalid zone", "The only zone is cn.")
	}
	if options.Zone = zone; options.Source != "" {
		if err := artifact.CheckSource(options.Source); err != nil {
			diags.AddAttributeError(artifacts.AtName("source"), "Invalid source", err.Error())
		}
	}
	logins := env.under("HELM_REPOSITORY").repositories(config.HelmRepositories)
	for i := range logins {
		logins[i].CAPath = local(path.Root("helm_repository"), logins[i].CAPath)
	}
	store := artifact.NewStore(options)
	connector := host.NewConnector(remote.NewPool(env.under("SSH").profiles(config.SSH)), store)
	connector.Parallel = cmp.Or(env.number(config.ParallelHosts, "PARALLEL_HOSTS"), 64)
	return &session{
		connector: connector,
		store:     store,
		charts:    chart.NewLibrary(logins),
		abandoned: env.list(
			config.AbandonHosts,
			"ABANDON_HOSTS",
		),
		abandonedMembers: env.list(config.AbandonMembers, "ABANDON_MEMBERS"),
		rollouts:         map[string]*rollout{},
		reach:            env.reach(config, zone, store),
		progressLog:      local(path.Root("progress_log"), env.text(config.ProgressLog, "PROGRESS_LOG")),
	}
}

// configured is the part of a resource or data source that receives the session.
type configured struct{ session *session }

func (c *configured) take(data any) { c.session, _ = data.(*session) }

func (s *session) ready() bool { return s != nil && s.connector != nil }

func (c *configured) ready() bool { return c.session.ready() }

// mustBeReady is for those who cannot do without the hosts.
func (c *configured) mustBeReady(diags *diag.Diagnostics) bool {
	if !c.ready() {
		diags.AddError(
			"The provider's settings are not known yet",
			"They depend on something that this run has still to make. Apply that first, with -target.",
		)
	}
	return c.ready()
}

// progress opens the log before the first step, so that a wrong path is an error and not a silent run.
func (s *session) progress(ctx context.Context, resource string) (report func(line string), done func(), err error) {
	report = func(line string) { tflog.Info(ctx, line) }
	if s.progressLog == "" {
		return report, func() {}, nil
	}
	file, err := os.OpenFile(s.progressLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, fmt.Errorf("open progress_log: %w", err)
	}
	// A full disk under the log is no reason to stop in the middle of a cluster.
	return func(line string) {
		tflog.Info(ctx, line)
		_, _ = fmt.Fprintf(file, "%s %s: %s\n", time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), resource, line)
	}, func() { _ = file.Close() }, nil
}

func (s *session) take(name string) (release func()) {
	stored, _ := s.exclusives.LoadOrStore(name, &sync.Mutex{})
	mutex := stored.(*sync.Mutex)
	mutex.Lock()
	return mutex.Unlock
}

// claimNodePorts finds a clash within the configuration, which no look at a cluster shows before the first of the two is made.
func (s *session) claimNodePorts(cluster targetModel, holder string, ports []int, diags *diag.Diagnostics) {
	if s == nil || cluster.Hosts == nil && cluster.KubeconfigPath == "" {
		return
	}
	for _, port := range ports {
		if other, _ := s.nodePorts.LoadOrStore(fmt.Sprint(cluster.key(), port), holder); port != 0 && other != holder {
			diags.AddError(
				"A NodePort is declared twice",
				fmt.Sprintf(
					"%s and %s both need the NodePort %d. KubeCube's are fixed; Kuboard's and Karmada's are settings.",
					other,
					holder,
					port,
				),
			)
		}
	}
}

// rollout lets the pools of one cluster take a change one after another, and stops them after the first failure.
type rollout struct {
	mutex  sync.Mutex
	failed bool
}

func (s *session) inTurn(cluster string, run func() error) error {
	s.mutex.Lock()
	if s.rollouts[cluster] == nil {
		s.rollouts[cluster] = &rollout{}
	}
	turn := s.rollouts[cluster]
	s.mutex.Unlock()

	turn.mutex.Lock()
	defer turn.mutex.Unlock()
	if turn.failed {
		return errors.New("not started, because another pool of this cluster failed; mend that, and apply again")
	}
	err := run()
	turn.failed = err != nil
	return err
}

// source is what every data source has.
type source struct{ configured }

func (s *source) Configure(_ context.Context, request datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	s.take(request.ProviderData)
}
