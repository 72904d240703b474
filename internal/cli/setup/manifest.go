package setup

import (
	"regexp"

	"go.yaml.in/yaml/v4"

	"github.com/approvebot/approvebot"
)

// Manifest describes an App to GitHub.
type Manifest struct {
	Name        string            `json:"name"`
	Description string            `json:"description"`
	Public      bool              `json:"public"`
	Permissions map[string]string `json:"default_permissions" yaml:"default_permissions"`
	Events      []string          `json:"default_events" yaml:"default_events"`

	URL       string   `json:"url"`
	Hook      hook     `json:"hook_attributes"`
	Redirect  string   `json:"redirect_url"`
	Callbacks []string `json:"callback_urls,omitempty"`
}

type hook struct {
	URL    string `json:"url"`
	Active bool   `json:"active"`
}

// ReadManifest parses app.yml.
func ReadManifest() (m Manifest, err error) {
	err = yaml.Load([]byte(approvebot.Manifest), &m, yaml.WithKnownFields())
	return m, err
}

// Feature names what needs a permission or an event that app.yml marks as optional.
// It is empty for one that is required.
func Feature(name string) string {
	marked := regexp.MustCompile(`# Optional: (.+)\.\s+(?:- )?` + regexp.QuoteMeta(name) + `\b`)
	if found := marked.FindStringSubmatch(approvebot.Manifest); found != nil {
		return found[1]
	}
	return ""
}
