package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

var loginVariables = map[string]string{
	"":       "KUBOARD_ADMIN_DERAULT_PASSWORD",
	"gitlab": "KUBOARD_ROOT_USER SSO_REDIRECT_URI GITLAB_BASE_URL GITLAB_APPLICATION_ID GITLAB_CLIENT_SECRET",
	"github": "KUBOARD_ROOT_USER SSO_REDIRECT_URI GITHUB_CLIENT_ID GITHUB_CLIENT_SECRET",
	"ldap": "KUBOARD_ROOT_USER LDAP_HOST LDAP_BIND_DN LDAP_BIND_PASSWORD LDAP_BASE_DN LDAP_FILTER LDAP_ID_ATTRIBUTE " +
		"LDAP_USER_NAME_ATTRIBUTE " +
		"LDAP_EMAIL_ATTRIBUTE LDAP_DISPLAY_NAME_ATTRIBUTE LDAP_GROUP_SEARCH_BASE_DN LDAP_GROUP_SEARCH_FILTER " +
		"LDAP_GROUP_NAME_ATTRIBUTE " +
		"LDAP_USER_MACHER_USER_ATTRIBUTE LDAP_USER_MACHER_GROUP_ATTRIBUTE",
}

func checkSettings() error {
	forms := map[string]string{
		"KUBOARD_ENDPOINT":              `https?://.*[^/]`,
		"KUBOARD_ETCD_ENDPOINTS":        `[\w.-]+:\d+(,[\w.-]+:\d+)*`,
		"KUBOARD_AGENT_KEY":             `[A-Za-z0-9]{32}`,
		"KUBOARD_AGENT_SERVER_TCP_PORT": `\d+`,
		"KUBOARD_AGENT_SERVER_UDP_PORT": `\d+`,
		"KUBOARD_SERVER_LOGRUS_LEVEL":   `error|warn|info|debug|trace`,
		"KUBOARD_LOGIN_TYPE":            `|gitlab|github|ldap`,
	}
	endpoint := os.Getenv("KUBOARD_ENDPOINT")
	for name := range strings.FieldsSeq(loginVariables[os.Getenv("KUBOARD_LOGIN_TYPE")]) {
		forms[name] = ".+"
		if name == "SSO_REDIRECT_URI" {
			forms[name] = regexp.QuoteMeta(endpoint + "/sso/callback")
		}
	}
	var faults []error
	for name, form := range forms {
		if !regexp.MustCompile("^(?:" + form + ")$").MatchString(os.Getenv(name)) {
			faults = append(faults, fmt.Errorf("%s does not have the form %s", name, form))
		}
	}
	if strings.Contains(endpoint, "//localhost") || strings.Contains(endpoint, "//127.") {
		faults = append(faults, errors.New("KUBOARD_ENDPOINT is a loopback address"))
	}
	return errors.Join(faults...)
}
