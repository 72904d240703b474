package view

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// lastingFailures is how many attempts in a row must fail before that is the reason for a wait.
const lastingFailures = 3

// Facts is all that bears on why a pull request, or another request, waits.
type Facts struct {
	Repo   *Repo
	Pauses []*stored.Pause
	// Pull is nil for another kind of request, and for a pull request that was never read.
	Pull *stored.Pull
	// Record is the request's own, and Hooks are the items that hooks raised for it. Record may be nil.
	Record *stored.Approval
	Hooks  []*stored.Approval
	// Retry is nil when nothing is scheduled.
	Retry *Retry
	// ServedAt is when GitHub's limits are expected to have room for the next step. It is zero if that need not wait.
	ServedAt time.Time

	// ofRecord marks a record that does not stand for a pull request as it is now.
	ofRecord bool
}

// Retry says when approvebot next looks by itself.
type Retry struct {
	At time.Time `json:"at"`
	// Failures counts the attempts that failed in a row. Why is the last one's error, or else what the wait is for.
	Failures int    `json:"failures"`
	Why      string `json:"why,omitempty"`
}

// PullFacts reads the facts of a pull request.
func (r *Reader) PullFacts(repo *Repo, number int) (f Facts, err error) {
	f = Facts{Repo: repo, Pauses: repo.Pauses}
	if f.Pull, err = state.FindPull(r.rows, repo.ID, number); err != nil {
		return f, err
	}
	if f.Retry, err = retryOf(r.rows, repo.PullTask(number).Key); err != nil {
		return f, err
	}
	records, err := state.ApprovalsOf(r.rows, repo.ID, number)
	for _, a := range records {
		if a.Kind == stored.KindHook {
			f.Hooks = append(f.Hooks, a)
		} else if a.Subject == stored.PullSubject(repo.ID, number) {
			f.Record = a
		}
	}
	return f, err
}

// RowsInParallel lets the rows of a page share their round trips.
const RowsInParallel = 100

// FactsOf reads the facts of a page of pull requests, in order.
func (r *Reader) FactsOf(pulls []state.PullKey) ([]Facts, error) {
	all := make([]Facts, len(pulls))
	var readers errgroup.Group
	readers.SetLimit(RowsInParallel)
	for i, pull := range pulls {
		readers.Go(func() error {
			repo, err := r.Repo(pull.RepoID)
			if err == nil {
				all[i], err = r.PullFacts(repo, pull.Number)
			}
			return err
		})
	}
	return all, readers.Wait()
}

// RecordFacts reads the facts of a record. While it stands for a pull request, those are the pull request's.
func (r *Reader) RecordFacts(a *stored.Approval) (f Facts, err error) {
	repo, err := r.Repo(a.Target.RepoID)
	if err != nil {
		return f, err
	}
	if a.Subject == stored.PullSubject(repo.ID, a.Target.Number) {
		if f, err = r.PullFacts(repo, a.Target.Number); err != nil {
			return f, err
		}
	} else if a.Live() {
		if f.Retry, err = retryOf(r.rows, a.Task.Key); err != nil {
			return f, err
		}
	}
	f.ofRecord = !a.Live() || f.Pull == nil || f.Pull.Head != a.Target.Head || f.Pull.Status.Reason == ""
	if f.Repo, f.Record = repo, a; !a.Live() {
		f.Retry = nil
	}
	f.Pauses, err = r.pausesOn(a.Target)
	return f, err
}

// AddEstimate asks the limiter when it expects to serve an open pull request that is in line.
// On PostgreSQL that is a round trip, so lists go without.
func (f *Facts) AddEstimate(ctx context.Context, limiter *ratelimit.Limiter, number int) error {
	if limiter == nil || number == 0 || f.ofRecord || f.Pull != nil && !f.Pull.Open || f.Pull == nil && f.Retry == nil {
		return nil
	}
	wait, err := limiter.Expected(ctx, f.Repo.Installation, ratelimit.Waiter{Repo: f.Repo.ID, Number: number})
	if wait != nil {
		f.ServedAt = wait.Estimate
	}
	return err
}

func retryOf(q store.Querier, key string) (*Retry, error) {
	task, err := store.FindTask(q, key)
	if err != nil || task == nil {
		return nil, err
	}
	return &Retry{At: task.Due, Failures: task.Failures, Why: scan.Redact(task.LastError)}, nil
}

// Public returns the facts as someone may know them who can only read the repository.
func (f Facts) Public() Facts {
	f.Record, f.Hooks, f.Pauses = f.Record.Public(), slices.Clone(f.Hooks), slices.Clone(f.Pauses)
	for i, hook := range f.Hooks {
		f.Hooks[i] = hook.Public()
	}
	for i, pause := range f.Pauses {
		f.Pauses[i] = pause.Public()
	}
	if f.Repo = f.Repo.Public(); f.Retry != nil {
		f.Retry = &Retry{At: f.Retry.At, Failures: f.Retry.Failures}
	}
	if f.Pull != nil {
		pull := *f.Pull
		f.Pull, pull.Notice = &pull, ""
	}
	return f
}

func status(code reason.Code, format string, args ...any) stored.Status {
	return stored.Status{Reason: code, Text: fmt.Sprintf(format, args...)}
}

// Why says why something waits, or how it ended. The answer is the merge core's last decision, which the
// check run shows too, unless something has happened since that the core has yet to hear of.
func (f Facts) Why() stored.Status {
	pull := f.Pull
	read := pull != nil && pull.Status.Reason != ""
	switch {
	case f.ofRecord && f.Record.State == desk.Approved && len(f.Pauses) > 0:
		return paused(f.Pauses[0])
	case f.ofRecord:
		return standing(f.Record)
	case read && !pull.Open:
		return pull.Status
	case pull != nil && pull.Merged:
		return status(reason.Merged, "It is merged.")
	case !f.Repo.Reachable:
		return status(reason.Closed, "The App cannot act in %s: the repository is archived or removed, or the installation is suspended. Check the App's installation.", f.Repo.Name)
	case pull != nil && !pull.Open:
		return status(reason.Closed, "It is closed.")
	case f.Repo.Policy != nil && f.Repo.Governing.Broken != "":
		return status(reason.PolicyInvalid, "Nothing merges while %s is broken: %s. Fix it on the default branch.", f.Repo.Governing.Source, f.Repo.Governing.Broken)
	case f.Repo.Policy != nil && !f.Repo.Governing.Enabled():
		return status(reason.NotEnabled, "approvebot does nothing in %s: no policy enables it. Commit the file that approvebot policy init writes.", f.Repo.Name)
	case len(f.Pauses) > 0 && pull != nil && pull.Managed:
		return paused(f.Pauses[0])
	case f.Retry != nil && f.Retry.Failures >= lastingFailures && (!read || pull.Status.Reason != reason.Stalled):
		return status(reason.Stalled, "approvebot cannot read it or go on with it: %d attempts in a row have failed, and it keeps trying. %s", f.Retry.Failures, text.Clip(f.Retry.Why, 300))
	case read:
		return f.withBudget(f.decided())
	case f.Repo.Problem != "":
		return status(reason.Stalled, "approvebot has not read this pull request, and its last sweep could not read the repository. %s", f.Repo.Problem)
	case f.Retry != nil:
		return f.withBudget(status(reason.NotSeen, "approvebot has heard of this pull request, and has yet to read it. It will try by itself."))
	}
	return status(reason.NotSeen, "approvebot has not read this pull request. Check the number. It merges only the pull requests of listed bots, and those with the queue label.")
}

// decided brings the last decision up to date with the records. It takes people's names and notes from those, and never from the stored text.
func (f Facts) decided() stored.Status {
	last, a := f.Pull.Status, f.Record
	current := a != nil && a.Target.Head == f.Pull.Head
	switch {
	case last.Reason == reason.Held:
		return last
	case a != nil && (a.State == desk.Rejected || a.State == desk.Revoked) && (current || last.Reason == a.Note.Reason):
		return standing(a)
	case current && a.State == desk.Approved && last.Reason == a.Verdict.Reason:
		return standing(a)
	case !slices.Contains([]reason.Code{reason.Paused, reason.HookHold, reason.Rejected, reason.Revoked}, last.Reason):
		return last
	}
	for _, hook := range slices.Backward(f.Hooks) {
		if hook.State == desk.Pending && last.Reason == reason.HookHold || hook.Note != nil && hook.Note.Reason == last.Reason {
			return status(last.Reason, "A hook's item holds it. %s", standing(hook).Text)
		}
	}
	if current && a.Live() {
		return standing(a)
	}
	return status(last.Reason, "It was stopped, and approvebot is about to look at it again.")
}

func (f Facts) withBudget(s stored.Status) stored.Status {
	if f.ServedAt.IsZero() {
		return s
	}
	estimate := fmt.Sprintf("waits for room in GitHub's limits, until about %s.", f.ServedAt.UTC().Format("15:04 MST"))
	if slices.Contains([]reason.Code{reason.NotSeen, reason.Approved, reason.Merging, reason.RateLimited}, s.Reason) {
		return status(reason.RateLimited, "It %s", estimate)
	}
	return status(s.Reason, "%s Its next step %s", s.Text, estimate)
}

// standing is what a record says by itself.
func standing(a *stored.Approval) stored.Status {
	switch {
	case a.State == desk.Pending:
		return stored.Status{Reason: a.Verdict.Reason, Text: a.Verdict.Rationale}
	case a.State == desk.Uncertain:
		return status(reason.Uncertain, "It waits for a person to find out whether it was done, and settle it.")
	case a.State == desk.Executing:
		return status(reason.Approved, "It has begun, and waits for its outcome.")
	case a.State == desk.Approved || a.Note == nil:
		return status(reason.Approved, "It is approved, and waits to be carried out.")
	}
	return stored.Status{Reason: a.Note.Reason, Text: a.Note.Text}
}

func paused(pause *stored.Pause) stored.Status {
	if pause.By == "" {
		return status(reason.Paused, "approvebot is paused here. It goes on when someone resumes it.")
	}
	return status(reason.Paused, "%s paused %s. Resume it with approvebot resume.", pause.By, stored.ScopeName(pause.Scope))
}

// CanAskAgain reports whether asking again could lead anywhere, for a record that no newer one has replaced.
func (f Facts) CanAskAgain() bool {
	a := f.Record
	switch {
	case a == nil || !approval.CanAskAgain(a) || a.Target.RepoID != 0 && !f.Repo.Reachable:
		return false
	case a.Kind == desk.KindDeploy && a.Target.RunID != 0:
		// GitHub takes one answer for a run, and has had it.
		return false
	case !strings.HasPrefix(a.Subject, "pull:") || f.Pull == nil:
		return true
	}
	// Only a rejection outlasts a new commit.
	return f.Pull.Open && (f.Pull.Head == a.Target.Head || f.Pull.Status.Reason == reason.Rejected)
}
