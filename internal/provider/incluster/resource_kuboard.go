package incluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/apps"
	"github.com/slipway/terraform-provider-slipway/internal/apps/kuboard"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

type kuboardModel struct {
	adapter.InCluster
	loginsModel
	etcdStorageModel
	backupsModel
	Name            string `tfsdk:"name"`
	Namespace       string `tfsdk:"namespace"`
	Endpoint        string `tfsdk:"endpoint"`
	WebPort         int64  `tfsdk:"web_node_port"`
	AgentPort       int64  `tfsdk:"agent_node_port"`
	Image           string `tfsdk:"image"`
	EtcdImage       string `tfsdk:"etcd_image"`
	BusyboxImage    string `tfsdk:"busybox_image"`
	LogLevel        string `tfsdk:"log_level"`
	DisableAudit    bool   `tfsdk:"disable_audit"`
	AllowOpenEtcd   bool   `tfsdk:"allow_open_etcd"`
	AgentKey        string `tfsdk:"agent_key_wo"`
	SecretsVersion  int64  `tfsdk:"secrets_wo_version"`
	WaitTimeout     string `tfsdk:"wait_timeout"`
	URL             string `tfsdk:"url"`
	PasswordCommand string `tfsdk:"password_command"`
}

func (m kuboardModel) Title() string { return m.Namespace + "/" + m.Name }

func (kuboardModel) Describe() adapter.Description {
	blocks := loginBlocks()
	blocks["storage"] = storageBlock()
	blocks["backup"] = backupBlock()
	blocks["restore"] = restoreBlock()
	return adapter.Description{
		Kind:                    kuboard.Kind,
		ParentAttribute:         "cluster",
		FixedAttributes:         []string{"namespace"},
		PreflightsDestroy:       true,
		SecretsVersionAttribute: "secrets_wo_version",
		Schema: schema.Schema{
			MarkdownDescription: "The Kuboard v3 dashboard, with an etcd of its own on the pod network. " +
				"A destroy keeps its data.",
			Blocks: blocks,
			Attributes: map[string]schema.Attribute{
				"name": field.DefaultString("kuboard",
					"The name of its Helm release, with which its objects' names begin. It cannot change.",
					check.Matching(`^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$`,
						"a name of up to 40 lower-case letters, digits and dashes that begins with a letter")),
				"namespace": field.DefaultString("kuboard", "It is made if it is missing, and cannot change.",
					check.DNSLabel),
				"endpoint": field.RequiredString(
					"The URL at which people and agents reach it, such as `http://NODE:30080`. "+
						"After a change, add each agent's cluster again.", check.String(checkDashboardURL)),
				"web_node_port":   field.Port(30080, "The dashboard's NodePort."),
				"agent_node_port": field.Port(30081, "The agents' NodePort, for TCP and UDP."),
				"image":           field.PinnedString(kuboard.DefaultImage, "Kuboard's image.", checkImage),
				"etcd_image": field.DefaultString(apps.DefaultEtcdImage,
					"An image that has `etcd` and `etcdctl` on its `PATH`, and for backups `etcdutl`.", checkImage),
				"busybox_image": field.String(
					"The image that runs the scripts of backups and restores. Default: `"+apps.DefaultShellImage+"`.",
					checkImage,
				),
				"etcd_members": etcdMembersAttribute(),
				"log_level": field.DefaultString("info", "`error`, `warn`, `info`, `debug` or `trace`.",
					stringvalidator.OneOf("error", "warn", "info", "debug", "trace")),
				"disable_audit": field.Bool("Do not start the database of Kuboard's audit log. " +
					"The pod then requests 256Mi of memory, in place of 768Mi."),
				"allow_open_etcd": field.Bool(
					"Install it even where no NetworkPolicy keeps other pods out of its etcd, " +
						"which has no login. Default: that is refused.",
				),
				"agent_key_wo": field.WriteOnly(
					"32 letters and digits, with which agents log in. After a change, add their clusters again. "+
						"Default: generated.", check.String(kuboard.CheckAgentKey)),
				"secrets_wo_version": secretsVersionAttribute("an attribute that ends in `_wo`"),
				"wait_timeout":       waitAttribute(),
				"url":                field.ComputedString("Where to open the dashboard."),
				"password_command": field.ComputedString(
					"A command that prints the first password of the user `admin`."),
			},
		},
	}
}

func checkDashboardURL(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" ||
		parsed.User != nil || parsed.RawQuery+parsed.Fragment != "" {
		return errors.New("this is not a URL such as http://10.0.0.5:30080")
	}
	if apps.IsLocalHost(parsed.Hostname()) {
		return fmt.Errorf("agents cannot reach %s; give a node's address or a name for it", parsed.Hostname())
	}
	return nil
}

// specAfter is spec, with the restore that is due if the stored state is the given one.
func (m kuboardModel) specAfter(before *kuboardModel) kuboard.Spec {
	spec := m.spec()
	spec.Backups.Restore = m.restoreAfter(cmp.Or(before, &kuboardModel{}).backupsModel)
	return spec
}

func (m kuboardModel) spec() kuboard.Spec {
	spec := kuboard.Spec{
		Name:           m.Name,
		Namespace:      m.Namespace,
		Endpoint:       m.Endpoint,
		WebPort:        int(m.WebPort),
		AgentPort:      int(m.AgentPort),
		Image:          m.Image,
		LogLevel:       m.LogLevel,
		DisableAudit:   m.DisableAudit,
		AllowOpenEtcd:  m.AllowOpenEtcd,
		LDAPCA:         pki.Tidy(cmp.Or(m.LDAP, &ldapModel{}).CACertificates),
		Storage:        m.storage(m.EtcdImage),
		Backups:        apps.Backups{Schedule: m.schedule()},
		ShellImage:     m.BusyboxImage,
		SecretsVersion: int(m.SecretsVersion),
		WaitLimit:      check.ParsedDuration(m.WaitTimeout),
	}
	// Outside the configuration the secret variables are empty, and only their names count.
	spec.Login, spec.Secrets.Login = m.variables(spec.URL())
	return spec
}

func (m kuboardModel) Validate(config adapter.Attributes, diags *diag.Diagnostics) {
	m.validate(config, diags)
	validateBackups(config, diags)
}

func (m kuboardModel) Plan(before *kuboardModel, planned adapter.Attributes, diags *diag.Diagnostics) adapter.Outputs {
	m.checkLocalPath(before != nil, diags)
	after := m.specAfter(before)
	reportRefusals(kuboard.Classify(cmp.Or(before, &m).spec(), after), planned, diags)
	warnOfRestore(m.Title(), after.Backups, diags)
	if warning := kuboard.ImageWarning(m.Image); warning != "" {
		diags.AddWarning(adapter.NoteTitle, m.Title()+": "+warning)
	}
	// A cluster that exists gives this warning itself.
	if warning := kuboard.VersionWarning(check.ParsedVersion(m.Cluster.Version)); warning != "" && m.Cluster.ID == "" {
		diags.AddWarning(adapter.NoteTitle, m.Title()+": "+warning)
	}
	return adapter.Outputs{}
}

func (m kuboardModel) Derive(
	_ context.Context, s *adapter.Session, planned adapter.Attributes, diags *diag.Diagnostics,
) map[string]attr.Value {
	if planned.Known("name", "namespace") {
		s.ClaimNodePorts(m.Cluster, kuboard.Kind+" "+m.Title(), []int{int(m.WebPort), int(m.AgentPort)}, diags)
	}
	return map[string]attr.Value{
		"url":              planned.StringOnceKnown(m.spec().URL(), "endpoint"),
		"password_command": planned.StringOnceKnown(m.spec().PasswordCommand(), "name", "namespace"),
	}
}

func (m kuboardModel) Job(_ context.Context, request adapter.JobRequest[kuboardModel]) (adapter.Job, error) {
	spec := m.specAfter(request.Before)
	if request.Config != nil {
		spec.Secrets = kuboard.Secrets{
			AgentKey: request.Config.AgentKey,
			Password: cmp.Or(request.Config.Builtin, &builtinModel{}).Password,
		}
		_, spec.Secrets.Login = request.Config.variables(spec.URL())
	}
	dashboard := kuboard.New(scopeOf(request, m.Cluster, m.ID), spec)
	uid := func(last kuboard.Observed) string { return last.UID }
	job := adapter.NewInClusterJob(m.InCluster, m.Title(), dashboard, uid)
	job.SecretsChanged = dashboard.SecretsChanged
	return job, nil
}
