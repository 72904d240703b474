package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/text/names"
)

// Duration is a length of time that can also be written in days, as in 30d or 1d12h.
type Duration time.Duration

const day = 24 * time.Hour

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// ParseDuration reads a duration of up to 9,999 days.
func ParseDuration(text string) (Duration, error) {
	var days int
	rest := strings.TrimSpace(text)
	if m := leadingDays.FindStringSubmatch(rest); m != nil {
		days, _ = strconv.Atoi(m[1])
		if rest = m[2]; rest == "" {
			rest = "0"
		}
	}
	d, err := time.ParseDuration(rest)
	if err != nil || d < 0 || d > time.Duration(9999-days)*day {
		return 0, notA("a length of time", []byte(text), "30s, 15m, 72h or 30d")
	}
	return Duration(time.Duration(days)*day + d), nil
}

// Std converts d to the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String leaves out trailing zero units: 72h, not 72h0m0s.
func (d Duration) String() string {
	text := d.Std().String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDuration(string(text))
	return err
}

// Role is a person's role in a repository.
type Role string

// GitHub's roles, least first.
const (
	RoleRead     Role = "read"
	RoleTriage   Role = "triage"
	RoleWrite    Role = "write"
	RoleMaintain Role = "maintain"
	RoleAdmin    Role = "admin"
)

// AtLeast reports whether r includes least, in any letter case. An unknown role includes nothing.
func (r Role) AtLeast(least Role) bool { return r.rank() >= max(least.rank(), 0) }

func (r Role) rank() int {
	return slices.Index([]Role{RoleRead, RoleTriage, RoleWrite, RoleMaintain, RoleAdmin}, Role(strings.ToLower(string(r))))
}

// Template is the text of a commit message, with placeholders such as {{title}}.
type Template string

// CommitFields are the values of a Template's placeholders.
type CommitFields struct {
	Title, Body, Author, Head, Base, Rule, Approvers string
	Number                                           int
}

const maxPlaceholders = 20

var (
	placeholder      = regexp.MustCompile(`\{\{\s*([^{}]*?)\s*\}\}`)
	placeholderNames = []string{"title", "body", "author", "head", "base", "rule", "approvers", "number"}
)

// Render fills in the placeholders.
func (t Template) Render(f CommitFields) string {
	return fill(string(t), placeholderNames, []string{f.Title, f.Body, f.Author, f.Head, f.Base, f.Rule, f.Approvers, strconv.Itoa(f.Number)})
}

// fill makes one pass, so that braces in a title stay text.
func fill(template string, keys, values []string) string {
	return strings.TrimSpace(placeholder.ReplaceAllStringFunc(template, func(found string) string {
		if i := slices.Index(keys, placeholder.FindStringSubmatch(found)[1]); i >= 0 {
			return values[i]
		}
		return found
	}))
}

// UnmarshalText refuses a placeholder that Render would leave as it is.
func (t *Template) UnmarshalText(text []byte) error {
	*t = Template(strings.TrimSpace(string(text)))
	return checkPlaceholders(string(text), placeholderNames)
}

func checkPlaceholders(text string, known []string) error {
	found := placeholder.FindAllStringSubmatch(text, maxPlaceholders+1)
	if len(found) > maxPlaceholders {
		return fmt.Errorf("has more than %d placeholders", maxPlaceholders)
	}
	for _, m := range found {
		if !slices.Contains(known, m[1]) {
			return fmt.Errorf("unknown placeholder %q; %s", m[1], names.Hint(m[1], known))
		}
	}
	if strings.Contains(placeholder.ReplaceAllString(text, " "), "{{") {
		return fmt.Errorf(`a placeholder is not closed; write it like %s`, "{{title}}")
	}
	return nil
}
