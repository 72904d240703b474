package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// Limit is what every list of a release's pull requests must say about itself.
const Limit = "approvebot knows the pull requests that it managed, not all that a repository contains."

// Release is one release across the repositories that a viewer may see.
type Release struct {
	release.ID
	// Published is from deps.dev, and Checked is OSV's last answer. Zero is unknown.
	Published  time.Time          `json:"published,omitzero"`
	FirstSeen  time.Time          `json:"first_seen,omitzero"`
	Checked    time.Time          `json:"checked,omitzero"`
	Advisories []release.Advisory `json:"advisories,omitempty"`
	// Block says who and why to owners alone.
	Block *release.Block `json:"block,omitempty"`
	// Brings lists what comes along in pull requests that name this release and no other.
	Brings []release.ID `json:"brings,omitempty"`
	Pulls  []Pull       `json:"pulls"`
	// Waves are those of the policy that most of the waiting pull requests have. The last is for all other repositories.
	Waves []Wave `json:"waves,omitempty"`
}

// Standing is what became of a release in one pull request.
type Standing string

// The standings. Red is an open pull request's CI, or the base after a merge that a wave watched.
const (
	Waiting  Standing = "waiting"
	Red      Standing = "red"
	Rejected Standing = "rejected"
	Merged   Standing = "merged"
	Reverted Standing = "reverted"
	Closed   Standing = "closed"
)

// Pull is a pull request that brings a release in.
type Pull struct {
	RepoID   int64         `json:"-"`
	Repo     string        `json:"repo"`
	Number   int           `json:"number"`
	State    release.State `json:"state"`
	Standing Standing      `json:"standing"`
	// Named is false where the release only comes along.
	Named      bool        `json:"named"`
	Title      string      `json:"title,omitempty"`
	URL        string      `json:"url,omitempty"`
	Reason     reason.Code `json:"reason,omitempty"`
	Text       string      `json:"text,omitempty"`
	ApprovalID string      `json:"approval_id,omitempty"`
	MergedAt   time.Time   `json:"merged_at,omitzero"`
	Recall     *Recall     `json:"recall,omitempty"`
}

// Recall is how far the revert of a merge has got.
type Recall struct {
	State stored.RecallState `json:"state"`
	// Revert and URL are the revert's pull request. Problem says why there is none.
	Revert  int    `json:"revert,omitempty"`
	URL     string `json:"url,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Wave counts one wave's pull requests for a release.
type Wave struct {
	Repositories []string        `json:"repositories,omitempty"`
	Soak         policy.Duration `json:"soak"`
	Pulls        int             `json:"pulls"`
	Merged       int             `json:"merged"`
	Soaked       int             `json:"soaked"`
}

func pullsOf(seen []state.Sighting) []Pull {
	pulls := make([]Pull, len(seen))
	for i, s := range seen {
		pulls[i] = Pull{
			RepoID: s.Repo.ID, Repo: s.Repo.Name, Number: s.Pull.Number, State: s.Pull.State, Standing: standingOf(s), Named: s.Role == stored.RoleNamed,
			Title: s.Pull.Title, URL: s.Pull.URL, Reason: s.Pull.Status.Reason, Text: s.Pull.Status.Text, ApprovalID: s.Pull.ApprovalID,
		}
		if s.Pull.State == release.Merged {
			pulls[i].MergedAt = s.Pull.EndedAt
		}
		if r := s.Recall; r != nil {
			pulls[i].Recall = &Recall{r.State, r.Revert, r.URL, r.Problem}
		}
	}
	return pulls
}

func standingOf(s state.Sighting) Standing {
	switch {
	case s.Reverted:
		return Reverted
	case s.Base.Red:
		return Red
	case s.Pull.State == release.Merged:
		return Merged
	case s.Pull.Rejected:
		return Rejected
	case s.Pull.State == release.Closed:
		return Closed
	case s.Pull.CI == checks.Red:
		return Red
	}
	return Waiting
}

// Count is the number of repositories in which the release has a standing.
func (r *Release) Count(standing Standing) int {
	repos := map[string]bool{}
	for _, pull := range r.Pulls {
		if pull.Standing == standing {
			repos[pull.Repo] = true
		}
	}
	return len(repos)
}

// Alarming reports whether anything speaks against the release.
func (r *Release) Alarming() bool {
	return r.Block != nil || len(r.Advisories) > 0 || r.Count(Red)+r.Count(Rejected)+r.Count(Reverted) > 0
}

// Summary is the evidence in one line, such as "Published 3 hours ago. No known advisory. Red in 4, merged in 2."
func (r *Release) Summary() string {
	var sentences, counts, ids []string
	if r.Block != nil {
		sentences = append(sentences, "Blocked.")
	}
	if !r.Published.IsZero() {
		sentences = append(sentences, "Published "+ago(clock.Since(r.Published))+".")
	} else if !r.FirstSeen.IsZero() {
		sentences = append(sentences, "First seen "+ago(clock.Since(r.FirstSeen))+".")
	}
	for _, advisory := range r.Advisories {
		ids = append(ids, advisory.ID)
	}
	switch {
	case slices.ContainsFunc(r.Advisories, func(a release.Advisory) bool { return a.Malware }):
		sentences = append(sentences, "Malware: "+text.List(ids)+".")
	case len(ids) > 0:
		sentences = append(sentences, "Advisories: "+text.List(ids)+".")
	case r.Checked.IsZero():
		sentences = append(sentences, "Advisories unknown.")
	default:
		sentences = append(sentences, "No advisory as of "+ago(clock.Since(r.Checked))+".")
	}
	for _, standing := range []Standing{Reverted, Red, Rejected, Merged, Waiting} {
		if n := r.Count(standing); n > 0 {
			counts = append(counts, fmt.Sprintf("%s in %d", standing, n))
		}
	}
	if line := strings.Join(counts, ", "); line != "" {
		sentences = append(sentences, strings.ToUpper(line[:1])+line[1:]+".")
	}
	return strings.Join(sentences, " ")
}

func ago(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return "a moment ago"
	case d < 2*time.Hour:
		return fmt.Sprintf("%d minutes ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d hours ago", d/time.Hour)
	}
	return fmt.Sprintf("%d days ago", d/(24*time.Hour))
}
