package hardening

import (
	"cmp"
	"encoding/json"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

// Only an AuthenticationConfiguration can limit anonymous requests. An API server takes one such file,
// and no oidc flag beside it. So the user's file, or their flags, become a part of Slipway's file.

const authenticationFlag = "authentication-config"

// healthOnly is the file's section "anonymous". HAProxy, keepalived and the kubelet ask these paths.
var healthOnly = json.RawMessage(
	`{"enabled": true, "conditions": [{"path": "/livez"}, {"path": "/readyz"}, {"path": "/healthz"}]}`)

// oidcFlags are those that the file can stand for.
var oidcFlags = []string{
	"oidc-issuer-url", "oidc-client-id", "oidc-ca-file", "oidc-username-claim", "oidc-username-prefix",
	"oidc-groups-claim", "oidc-groups-prefix", "oidc-required-claim",
}

type authenticationConfiguration struct {
	APIVersion string             `json:"apiVersion"`
	Kind       string             `json:"kind"`
	JWT        []jwtAuthenticator `json:"jwt,omitempty"`
	Anonymous  json.RawMessage    `json:"anonymous"`
}

type jwtAuthenticator struct {
	Issuer struct {
		URL                  string   `json:"url"`
		Audiences            []string `json:"audiences"`
		CertificateAuthority string   `json:"certificateAuthority,omitempty"`
	} `json:"issuer"`
	ClaimMappings struct {
		Username prefixedClaim `json:"username"`
		Groups   prefixedClaim `json:"groups,omitzero"`
	} `json:"claimMappings"`
	ClaimValidationRules []requiredClaim `json:"claimValidationRules,omitempty"`
}

type prefixedClaim struct {
	Claim  string `json:"claim"`
	Prefix string `json:"prefix"`
}

type requiredClaim struct {
	Claim         string `json:"claim"`
	RequiredValue string `json:"requiredValue"`
}

func (s *Settings) limitAnonymousRequests(version compat.Version, files staticpod.Files) {
	user := s.UserArgs[kubeadm.APIServer]
	if path, set := user[authenticationFlag]; set {
		s.extendUsersFile(path, files)
		return
	}
	ca, hasCA := files.At(user["oidc-ca-file"])
	switch {
	case user["oidc-ca-file"] != "" && !hasCA:
		s.Gap = "oidc-ca-file is not the file of a files block"
		return
	case user["oidc-signing-algs"] != "":
		s.Gap = "oidc-signing-algs rules out an authentication-config"
		return
	}
	config := authenticationConfiguration{
		APIVersion: "apiserver.config.k8s.io/v1beta1", Kind: "AuthenticationConfiguration", Anonymous: healthOnly,
	}
	if version.AtLeast(1, 34) {
		config.APIVersion = "apiserver.config.k8s.io/v1"
	}
	if user["oidc-issuer-url"] != "" {
		config.JWT = []jwtAuthenticator{authenticatorOf(user, ca.Content)}
	}
	for _, flag := range oidcFlags {
		delete(user, flag)
	}
	content := cluster.Banner + cluster.ToYAML(config)
	s.addFile(authenticationFlag, staticpod.File{Name: authenticationName, Content: content, Unread: ca.Unread})
}

// extendUsersFile gives the API server a copy of the user's file, with the section "anonymous" if that has none.
// What is no YAML object is copied as it is, and the API server says what is wrong with it.
func (s *Settings) extendUsersFile(path string, files staticpod.Files) {
	file, found := files.At(path)
	if !found {
		s.Gap = authenticationFlag + " is not the file of a files block"
		return
	}
	var fields map[string]json.RawMessage
	if yaml.UnmarshalStrict([]byte(file.Content), &fields) == nil && fields != nil && fields["anonymous"] == nil {
		fields["anonymous"] = healthOnly
		file.Content = cluster.Banner + cluster.ToYAML(fields)
	}
	file.Name = authenticationName
	delete(s.UserArgs[kubeadm.APIServer], authenticationFlag)
	s.addFile(authenticationFlag, file)
}

// authenticatorOf gives users and groups the names that the flags would.
func authenticatorOf(flags map[string]string, ca string) (jwt jwtAuthenticator) {
	jwt.Issuer.URL = flags["oidc-issuer-url"]
	jwt.Issuer.Audiences = []string{flags["oidc-client-id"]}
	jwt.Issuer.CertificateAuthority = ca
	username := prefixedClaim{Claim: cmp.Or(flags["oidc-username-claim"], "sub"), Prefix: flags["oidc-username-prefix"]}
	switch {
	case username.Prefix == "-":
		username.Prefix = ""
	case username.Prefix == "" && username.Claim != "email":
		username.Prefix = jwt.Issuer.URL + "#"
	}
	jwt.ClaimMappings.Username = username
	if claim := flags["oidc-groups-claim"]; claim != "" {
		jwt.ClaimMappings.Groups = prefixedClaim{Claim: claim, Prefix: flags["oidc-groups-prefix"]}
	}
	if pair := flags["oidc-required-claim"]; pair != "" {
		claim, value, _ := strings.Cut(pair, "=")
		jwt.ClaimValidationRules = []requiredClaim{{strings.TrimSpace(claim), strings.TrimSpace(value)}}
	}
	return jwt
}
