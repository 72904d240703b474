package policy

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/invopop/jsonschema"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy/strictyaml"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/internal/text/names"
)

// PullRequests selects the pull requests that are managed. Logins are in lower case; labels are as typed.
type PullRequests struct {
	Bots        []string  `json:"bots,omitempty" help:"Logins of the bots whose pull requests are of kind self-merge."`
	Trusted     []Account `json:"trusted,omitempty" jsonschema:"maxItems=50" help:"Bots and machine users whose pull requests are of kind self-merge, and need a person outside the named paths."`
	QueueLabels Labels    `json:"queue_label" jsonschema:"maxItems=20" help:"The label, or a list of labels, with which an approver asks for any other pull request to be merged."`
	HoldLabel   string    `json:"hold_label" help:"The label that stops a pull request, whatever the rules say."`
	Manage      string    `json:"manage" jsonschema:"enum=requested,enum=all" help:"Whether a person's pull request is managed only with the queue label, or always."`
}

// Account is a bot or a machine user that is trusted for some paths.
type Account struct {
	Login string   `json:"login" jsonschema:"required" help:"Its login. A bot's ends in [bot]. Its commits need no signature if it pushed the head itself."`
	Paths []string `json:"paths" jsonschema:"required" help:"Glob patterns of the paths that it may change."`
}

// TrustedAccount finds the entry for a login.
func (p PullRequests) TrustedAccount(login string) (Account, bool) {
	i := slices.IndexFunc(p.Trusted, func(a Account) bool { return strings.EqualFold(a.Login, login) })
	if i < 0 {
		return Account{}, false
	}
	return p.Trusted[i], true
}

// UntrustedPaths objects if a trusted account changes other paths than its own.
// That is a doubt and not a finding of the scan, so that it binds at level 6 too.
func (p PullRequests) UntrustedPaths(author string, paths []string) []desk.Finding {
	account, trusted := p.TrustedAccount(author)
	if !trusted {
		return nil
	}
	outside := slices.DeleteFunc(slices.Clone(paths), account.mayChange)
	if len(outside) == 0 {
		return nil
	}
	return []desk.Finding{{Code: reason.UntrustedPath,
		Message: fmt.Sprintf("%s is not trusted for %s. To change that, add the path under pull_requests.trusted.", author, text.List(outside))}}
}

func (a Account) mayChange(path string) bool {
	return slices.ContainsFunc(a.Paths, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, path) })
}

// Labels is one label or a list of them.
type Labels []string

// Has reports whether label is one of them, in any letter case.
func (l Labels) Has(label string) bool { return names.Contains(l, label) }

// Among returns those that a pull request with these labels carries.
func (l Labels) Among(labels []string) Labels {
	return slices.DeleteFunc(slices.Clone(l), func(label string) bool { return !names.Contains(labels, label) })
}

// String lists them for a sentence.
func (l Labels) String() string { return strings.Join(l, " or ") }

// AcceptOne implements strictyaml.OneOrMany.
func (Labels) AcceptOne() {}

// MarshalJSON writes a single label as text, which is how stored revisions have it.
func (l Labels) MarshalJSON() ([]byte, error) {
	if len(l) <= 1 {
		return json.Marshal(l.String())
	}
	return json.Marshal([]string(l))
}

// UnmarshalJSON undoes MarshalJSON.
func (l *Labels) UnmarshalJSON(encoded []byte) error {
	var one string
	if json.Unmarshal(encoded, &one) != nil {
		return json.Unmarshal(encoded, (*[]string)(l))
	}
	if *l = nil; one != "" {
		*l = Labels{one}
	}
	return nil
}

// JSONSchema describes both forms.
func (Labels) JSONSchema() *jsonschema.Schema {
	one := &jsonschema.Schema{Type: "string"}
	return &jsonschema.Schema{OneOf: []*jsonschema.Schema{one, {Type: "array", Items: one}}}
}

// Check refuses a login that no bot can have, and labels that contradict each other.
func (p *PullRequests) Check(at strictyaml.Place) {
	for i, login := range p.Bots {
		p.Bots[i] = strings.ToLower(strings.TrimSpace(login))
		if !strings.HasSuffix(p.Bots[i], "[bot]") {
			at.Key("bots").Index(i).Errorf("a bot's login ends in [bot]; did you mean %q? A machine user goes under pull_requests.trusted, with its paths",
				strings.TrimPrefix(p.Bots[i], "app/")+"[bot]")
		}
	}
	logins := uniqueNames{}
	for i, account := range p.Trusted {
		logins.add(at.Key("trusted").Index(i).Key("login"), account.Login)
	}
	// GitHub trims a label's name, so one with spaces around it would never match.
	p.HoldLabel = strings.TrimSpace(p.HoldLabel)
	for i, label := range p.QueueLabels {
		p.QueueLabels[i] = strings.TrimSpace(label)
	}
	p.QueueLabels = slices.DeleteFunc(p.QueueLabels, func(label string) bool { return label == "" })
	for key, labels := range map[string]string{"queue_label": p.QueueLabels.String(), "hold_label": p.HoldLabel} {
		if strings.ContainsRune(labels, '\u00a0') {
			at.Key(key).Warning().Errorf("this has a no-break space, so it does not match a label with a plain one")
		}
	}
	if p.QueueLabels.Has(p.HoldLabel) {
		at.Errorf("queue_label and hold_label are both %q; use two labels", p.HoldLabel)
	}
}

var loginForm = regexp.MustCompile(`^[\w-]+(\[bot\])?$`)

// cleanLogin accepts a login as it is mentioned on GitHub, with an @ in front.
func cleanLogin(typed string) string {
	return strings.ToLower(strings.TrimPrefix(strings.TrimSpace(typed), "@"))
}

// Check refuses an account that could change nothing.
func (a *Account) Check(at strictyaml.Place) {
	if a.Login = cleanLogin(a.Login); !loginForm.MatchString(a.Login) {
		at.Key("login").Errorf(`%q is not a login; write it like release-bot or "pre-commit-ci[bot]"`, a.Login)
	}
	if len(a.Paths) == 0 {
		at.Key("paths").Errorf(`name at least one, like CHANGELOG.md, or "**" for all`)
	}
	checkPathPatterns(at.Key("paths"), a.Paths)
}
