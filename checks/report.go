package checks

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// Conclusion is the state of the App's check run. There is no neutral or
// skipped, since those pass branch protection.
type Conclusion string

// The conclusions. InProgress is a run without one.
const (
	InProgress     Conclusion = "in_progress"
	ActionRequired Conclusion = "action_required"
	Success        Conclusion = "success"
	Failure        Conclusion = "failure"
	Cancelled      Conclusion = "cancelled"
)

// Report is what the check run shows for one pull request.
type Report struct {
	Conclusion  Conclusion   `json:"conclusion"`
	Title       string       `json:"title"`
	Summary     string       `json:"summary"`
	DetailsURL  string       `json:"details_url,omitempty"`
	ExternalID  string       `json:"external_id,omitempty"`
	Buttons     []Button     `json:"buttons,omitempty"`
	Annotations []Annotation `json:"annotations,omitempty"`
}

// Annotation marks a line of the change.
type Annotation struct {
	Path    string `json:"path"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	Failure bool   `json:"failure,omitempty"`
}

// Verb is what a button does.
type Verb string

// The verbs, as the first letter of a button's identifier.
const (
	Approve  Verb = "a"
	Reject   Verb = "r"
	Revoke   Verb = "v"
	AskAgain Verb = "n"
	TryAgain Verb = "t"
)

// Button acts on a record, or for TryAgain on a pull request's number.
type Button struct {
	Verb Verb   `json:"verb"`
	On   string `json:"on"`
}

// Identifier fits GitHub's 20 characters.
func (b Button) Identifier() string { return string(b.Verb) + ":" + b.On }

// Face returns the label and description, or empty strings for an unknown verb.
func (b Button) Face() (label, description string) {
	switch b.Verb {
	case Approve:
		return "Approve", "Allow exactly this commit to merge"
	case Reject:
		return "Reject", "Keep this pull request from merging"
	case Revoke:
		return "Revoke", "Withdraw the approval"
	case AskAgain:
		return "Ask again", "Open a new request for approval"
	case TryAgain:
		return "Try again", "Ask GitHub to merge once more"
	}
	return "", ""
}

// ParseButton reads an identifier.
func ParseButton(identifier string) (Button, bool) {
	verb, on, _ := strings.Cut(identifier, ":")
	button := Button{Verb(verb), on}
	label, _ := button.Face()
	return button, label != "" && on != ""
}

// Combine makes one report of those for the open pull requests that share a
// commit. It succeeds only if all do, and shows first one that a person can act on.
func Combine(reports []Report) Report {
	rank := func(r Report) int {
		return slices.Index([]Conclusion{ActionRequired, Failure, Cancelled, InProgress, Success}, r.Conclusion)
	}
	sorted := slices.SortedStableFunc(slices.Values(reports), func(a, b Report) int { return rank(a) - rank(b) })
	combined := sorted[0]
	for _, other := range sorted[1:] {
		combined.Summary += "\n\n---\n\nAnother open pull request has this commit, and is decided on its own.\n\n" + other.Summary
	}
	return combined
}

// Written is what GitHub was last sent for a commit.
type Written struct {
	RunID      int64      `json:"run_id"`
	Conclusion Conclusion `json:"conclusion"`
	Digest     string     `json:"digest"`
	// Unsure is set from just before a write until its answer.
	Unsure bool `json:"unsure,omitempty"`
}

// Digest identifies the report's content.
func (r Report) Digest() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", r))
	return hex.EncodeToString(sum[:12])
}

// Shows reports whether GitHub is known to show r already.
func (w Written) Shows(r Report) bool { return !w.Unsure && w.Digest == r.Digest() }

// Editable reports whether the run can be updated to r. A completed run never goes back
// to in progress or loses its buttons, and annotations only add up, so those take a new run.
func (w Written) Editable(r Report) bool {
	return w.RunID != 0 && w.Conclusion == InProgress && !w.Unsure && (r.Conclusion != InProgress || len(r.Annotations) == 0)
}
