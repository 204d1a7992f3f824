package incluster

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/slipway/terraform-provider-slipway/internal/apps/kuboard"
	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/provider/adapter"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

// loginsModel has at most one login.
type loginsModel struct {
	Builtin *builtinModel `tfsdk:"builtin_login"`
	GitLab  *gitlabModel  `tfsdk:"gitlab_login"`
	GitHub  *githubModel  `tfsdk:"github_login"`
	LDAP    *ldapModel    `tfsdk:"ldap_login"`
}

type builtinModel struct {
	Password string `tfsdk:"admin_password_wo"`
}

type gitlabModel struct {
	RootUser      string `tfsdk:"root_user"`
	BaseURL       string `tfsdk:"base_url"`
	ApplicationID string `tfsdk:"application_id"`
	ClientSecret  string `tfsdk:"client_secret_wo"`
}

type githubModel struct {
	RootUser     string `tfsdk:"root_user"`
	Hostname     string `tfsdk:"hostname"`
	ClientID     string `tfsdk:"client_id"`
	ClientSecret string `tfsdk:"client_secret_wo"`
}

type ldapModel struct {
	RootUser             string `tfsdk:"root_user"`
	Host                 string `tfsdk:"host"`
	SkipTLSVerify        bool   `tfsdk:"skip_tls_verify"`
	CACertificates       string `tfsdk:"ca_certificates"`
	BindDN               string `tfsdk:"bind_dn"`
	BindPassword         string `tfsdk:"bind_password_wo"`
	BaseDN               string `tfsdk:"base_dn"`
	Filter               string `tfsdk:"filter"`
	IDAttribute          string `tfsdk:"id_attribute"`
	UserNameAttribute    string `tfsdk:"user_name_attribute"`
	EmailAttribute       string `tfsdk:"email_attribute"`
	DisplayNameAttribute string `tfsdk:"display_name_attribute"`
	GroupBaseDN          string `tfsdk:"group_base_dn"`
	GroupFilter          string `tfsdk:"group_filter"`
	GroupNameAttribute   string `tfsdk:"group_name_attribute"`
	UserMatchAttribute   string `tfsdk:"user_match_attribute"`
	GroupMatchAttribute  string `tfsdk:"group_match_attribute"`
}

// variables gives the login's settings under Kuboard's names, its misspellings included.
func (m loginsModel) variables(endpoint string) (public, secret map[string]string) {
	callback := endpoint + "/sso/callback"
	switch {
	case m.GitLab != nil:
		public = map[string]string{
			"KUBOARD_LOGIN_TYPE":    "gitlab",
			"KUBOARD_ROOT_USER":     m.GitLab.RootUser,
			"SSO_REDIRECT_URI":      callback,
			"GITLAB_BASE_URL":       strings.TrimRight(cmp.Or(m.GitLab.BaseURL, "https://gitlab.com"), "/"),
			"GITLAB_APPLICATION_ID": m.GitLab.ApplicationID,
		}
		secret = map[string]string{"GITLAB_CLIENT_SECRET": m.GitLab.ClientSecret}
	case m.GitHub != nil:
		public = map[string]string{
			"KUBOARD_LOGIN_TYPE": "github", "KUBOARD_ROOT_USER": m.GitHub.RootUser, "SSO_REDIRECT_URI": callback,
			"GITHUB_HOSTNAME": m.GitHub.Hostname, "GITHUB_CLIENT_ID": m.GitHub.ClientID,
		}
		secret = map[string]string{"GITHUB_CLIENT_SECRET": m.GitHub.ClientSecret}
	case m.LDAP != nil:
		l := m.LDAP
		public = map[string]string{
			"KUBOARD_LOGIN_TYPE":               "ldap",
			"KUBOARD_ROOT_USER":                l.RootUser,
			"LDAP_HOST":                        l.Host,
			"LDAP_BIND_DN":                     l.BindDN,
			"LDAP_BASE_DN":                     l.BaseDN,
			"LDAP_FILTER":                      cmp.Or(l.Filter, "(objectClass=posixAccount)"),
			"LDAP_ID_ATTRIBUTE":                cmp.Or(l.IDAttribute, "uid"),
			"LDAP_USER_NAME_ATTRIBUTE":         cmp.Or(l.UserNameAttribute, "uid"),
			"LDAP_EMAIL_ATTRIBUTE":             cmp.Or(l.EmailAttribute, "mail"),
			"LDAP_DISPLAY_NAME_ATTRIBUTE":      cmp.Or(l.DisplayNameAttribute, "cn"),
			"LDAP_GROUP_SEARCH_BASE_DN":        cmp.Or(l.GroupBaseDN, l.BaseDN),
			"LDAP_GROUP_SEARCH_FILTER":         cmp.Or(l.GroupFilter, "(objectClass=posixGroup)"),
			"LDAP_GROUP_NAME_ATTRIBUTE":        cmp.Or(l.GroupNameAttribute, "cn"),
			"LDAP_USER_MACHER_USER_ATTRIBUTE":  cmp.Or(l.UserMatchAttribute, "gidNumber"),
			"LDAP_USER_MACHER_GROUP_ATTRIBUTE": cmp.Or(l.GroupMatchAttribute, "gidNumber"),
		}
		// The image's own default is true.
		public["LDAP_SKIP_SSL_VERIFY"] = strconv.FormatBool(l.SkipTLSVerify)
		secret = map[string]string{"LDAP_BIND_PASSWORD": l.BindPassword}
	}
	maps.DeleteFunc(public, func(_, value string) bool { return value == "" })
	return public, secret
}

var checkCertificates = check.String(func(text string) error {
	if strings.Contains(text, "PRIVATE KEY") {
		return errors.New("this holds a private key; give only certificates")
	}
	_, err := pki.ParseCert(pki.Tidy(text))
	return err
})

func loginBlocks() map[string]schema.Block {
	text := func(description string) schema.Attribute { return field.String(description, check.Filled) }
	block := func(description string, attributes map[string]schema.Attribute) schema.Block {
		attributes["root_user"] = text(required + "The user who may do everything in Kuboard.")
		return schema.SingleNestedBlock{MarkdownDescription: description, Attributes: attributes}
	}
	return map[string]schema.Block{
		"builtin_login": schema.SingleNestedBlock{
			MarkdownDescription: "Kuboard's own users. This is the default.",
			Attributes: map[string]schema.Attribute{
				"admin_password_wo": field.WriteOnly(
					"The password of `admin` at the very first start; later it is changed in the dashboard. "+
						"Default: generated.", check.Filled, check.String(kuboard.CheckPassword)),
			},
		},
		"gitlab_login": block("Log in through GitLab. The application's callback is `ENDPOINT/sso/callback`.",
			map[string]schema.Attribute{
				"base_url": field.String("GitLab's URL. Default: `https://gitlab.com`.",
					check.String(artifact.CheckURL)),
				"application_id":   text(required + "The application's ID."),
				"client_secret_wo": field.WriteOnly(required+"The application's secret.", check.Filled),
			}),
		"github_login": block("Log in through GitHub. The OAuth app's callback is `ENDPOINT/sso/callback`.",
			map[string]schema.Attribute{
				"hostname":         text("The host of a GitHub Enterprise server."),
				"client_id":        text(required + "The OAuth app's ID."),
				"client_secret_wo": field.WriteOnly(required+"The OAuth app's secret.", check.Filled),
			}),
		"ldap_login": block("Log in through LDAP.", map[string]schema.Attribute{
			"host": field.String(required+"The server, as `HOST:PORT`.", check.Endpoint),
			"skip_tls_verify": field.Bool("Kuboard's `LDAP_SKIP_SSL_VERIFY`, which a server on port 389 needs. " +
				"Passwords can then be read on the way. Default: the server must have a certificate that is trusted."),
			"ca_certificates": field.String(
				"The CAs to trust besides the public ones, in PEM.",
				checkCertificates,
			),
			"bind_dn":                text(required + "The account that searches."),
			"bind_password_wo":       field.WriteOnly(required+"That account's password.", check.Filled),
			"base_dn":                text(required + "Where users are searched for."),
			"filter":                 text("Which entries are users. Default: `(objectClass=posixAccount)`."),
			"id_attribute":           text("A user's ID. Default: `uid`."),
			"user_name_attribute":    text("A user's login name. Default: `uid`."),
			"email_attribute":        text("A user's address. Default: `mail`."),
			"display_name_attribute": text("A user's full name. Default: `cn`."),
			"group_base_dn":          text("Where groups are searched for. Default: `base_dn`."),
			"group_filter":           text("Which entries are groups. Default: `(objectClass=posixGroup)`."),
			"group_name_attribute":   text("A group's name. Default: `cn`."),
			"user_match_attribute":   text("The attribute of a user that ties it to a group. Default: `gidNumber`."),
			"group_match_attribute":  text("The attribute of a group that must equal it. Default: `gidNumber`."),
		}),
	}
}

// Validate allows one login, and asks for its required attributes.
func (m loginsModel) validate(config adapter.Attributes, diags *diag.Diagnostics) {
	if m.LDAP != nil && strings.HasSuffix(m.LDAP.Host, ":389") &&
		adapter.AttributesOf(config["ldap_login"])["skip_tls_verify"].IsNull() {
		diags.AddAttributeError(path.Root("ldap_login").AtName("host"), "LDAP without TLS",
			"Port 389 is for LDAP without TLS, where passwords can be read on the way. "+
				"Give the server's LDAPS port, usually 636; or set skip_tls_verify = true.")
	}
	var given []string
	for name, block := range loginBlocks() {
		if config[name].IsNull() || !config[name].IsKnown() {
			continue
		}
		given = append(given, name)
		requireIn(name, block.(schema.SingleNestedBlock), config, diags)
	}
	slices.Sort(given)
	if len(given) > 1 {
		diags.AddAttributeError(path.Root(given[1]), "More than one login",
			"Kuboard has one way to log in. Keep one of "+strings.Join(given, ", ")+".")
	}
}
