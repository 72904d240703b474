package config

import (
	"cmp"
	"strings"
	"time"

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
	// PerRelease asks for one message for one release, of the pull requests that come within Gather of the first.
	PerRelease bool            `json:"per_release"`
	Gather     policy.Duration `json:"gather"`
	// Digest is nil unless the target asks for one.
	Digest *Digest `json:"digest"`
}

const defaultGather = policy.Duration(5 * time.Minute)

// Digest is a daily message of what waits and what is stuck.
type Digest struct {
	At       policy.Clock `json:"at" jsonschema:"required"`
	Timezone *policy.Zone `json:"timezone"`
	// Repositories are glob patterns. With none, it covers everything.
	Repositories []string `json:"repositories"`
}

// Check refuses a pattern that would match nothing.
func (d *Digest) Check(at strictyaml.Place) {
	for i, pattern := range d.Repositories {
		policy.CheckRepoPattern(at.Key("repositories").Index(i), pattern)
	}
}

// On returns when the digest is due on the day of t.
func (d *Digest) On(t time.Time) time.Time { return d.At.On(t.In(d.Timezone.Location())) }

// Check never repeats the URL, which for Slack is the credential.
func (t *Target) Check(at strictyaml.Place) {
	if !policy.IsTargetName(t.Name) {
		at.Key("name").Errorf(`use letters, digits, ".", "_" and "-"`)
	}
	if t.Gather != 0 && !t.PerRelease {
		at.Key("gather").Errorf("this is only for per_release: true; set that, or remove the key")
	}
	t.Gather = cmp.Or(t.Gather, defaultGather)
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
	for _, target := range s.Current().Targets {
		if strings.EqualFold(target.Name, name) {
			return target, true
		}
	}
	return Target{}, false
}
