package config

import (
	"strings"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/policy/strictyaml"
)

// The types of Target.
const (
	TargetWebhook = "webhook"
	TargetSlack   = "slack"
)

// Target is where a policy's hooks may send notifications. ParseServer fills URL and Secret from their files.
type Target struct {
	Name    string `json:"name" jsonschema:"required"`
	Type    string `json:"type" jsonschema:"required,enum=webhook,enum=slack"`
	URL     string `json:"url"`
	URLFile string `json:"url_file"`
	// Secret signs a webhook's body.
	Secret     string `json:"secret"`
	SecretFile string `json:"secret_file"`
}

// Check never repeats the URL, which for Slack is the credential.
func (t *Target) Check(at strictyaml.Place) {
	if !policy.IsTargetName(t.Name) {
		at.Key("name").Errorf(`use letters, digits, ".", "_" and "-"`)
	}
	if !fromFile(at, "url", &t.URL, t.URLFile) || !fromFile(at, "secret", &t.Secret, t.SecretFile) {
		return
	}
	if _, ok := parseWebURL(t.URL); !ok {
		at.Key("url").Errorf("give an http or https address in url or url_file")
	}
	switch {
	case t.Type == TargetWebhook && t.Secret == "":
		at.Errorf("a webhook is signed, so it needs secret or secret_file")
	case t.Type == TargetSlack && t.Secret != "":
		at.Key("secret").Errorf("Slack takes no secret; remove it")
	}
}

// fromFile sets value from the file at path, if there is one, and reports whether all went well.
func fromFile(at strictyaml.Place, key string, value *string, path string) bool {
	if path == "" {
		return true
	}
	if *value != "" {
		at.Key(key+"_file").Errorf("%s is set too; keep one", key)
		return false
	}
	var err error
	if *value, err = readSecret(path); err != nil {
		at.Key(key+"_file").Errorf("%v", err)
	}
	return err == nil
}

// Target finds a target by name, in any letter case.
func (s *Server) Target(name string) (Target, bool) {
	for _, target := range s.Targets {
		if strings.EqualFold(target.Name, name) {
			return target, true
		}
	}
	return Target{}, false
}
