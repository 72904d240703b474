package merge

import (
	"context"
	"errors"
	"time"

	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/merge/internal/decide"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// courtesyDelay gives a backlog time to show before a write that could be left out is spent.
const courtesyDelay = 3 * time.Second

// show brings the head's check run in line with what was committed.
// A write that must wait becomes a task of its own, so that it costs no further read.
func (p *pass) show(ctx context.Context) error {
	if !p.Repo.Active || p.Pull.Report == nil {
		return nil
	}
	asked := rankOf(p.task.Priority)
	w, err := p.pendingWrite(ctx, p.github, p.Pull.Head, asked)
	if err != nil || w == nil {
		return err
	}
	task := state.Task(p.Repo.Task(stored.TaskCheck, p.Pull.Head), state.Priority(w.rank))
	if w.rank == stored.RankCourtesy && p.Settings.WritesPerMinute > 0 {
		task.Due = clock.Now().Add(courtesyDelay)
	} else if err = p.write(ctx, p.github, *w); err == nil {
		return nil
	} else if until, limited := github.WaitUntil(err); limited {
		task.Due = until
	} else {
		p.log.Warn("cannot write the check run", "error", err)
		task.Due = clock.Now().Add(time.Second)
	}
	return p.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return tx.Wake(task) })
}

// writeChecks reports on commits other than the head. It leaves alone one that is another pull request's head.
func (p *pass) writeChecks(ctx context.Context, all []decide.Check) (err error) {
	for _, check := range all {
		others, failure := state.OpenPullsAt(p.DB.Reader(ctx), p.Repo.ID, check.Commit)
		if failure == nil && len(others) == 0 {
			// A merge queue or a person waits for each of these.
			w := checkWrite{head: check.Commit, report: check.Report, rank: stored.RankPerson}
			if w.shown, failure = state.WrittenCheck(p.DB.Reader(ctx), p.Repo.ID, w.head); failure == nil && !w.shown.Shows(w.report) {
				failure = p.write(ctx, p.github, w)
			}
		}
		err = errors.Join(err, failure)
	}
	return err
}

// checkRetries is how often a check run that GitHub refuses is sent again.
const checkRetries = 7

// runCheck is the task that writes one commit's check run from what is saved.
func (e *engine) runCheck(ctx context.Context, task store.Task) (store.Again, error) {
	repo, head, err := e.repoOf(ctx, task)
	if err != nil || repo == nil || !repo.Active {
		return store.Again{}, err
	}
	_, err = e.publish(ctx, e.GitHub.In(*repo), head, rankOf(task.Priority))
	if refusal := github.Refused(err); refusal != nil && task.Failures >= checkRetries {
		// The next change of the pull request tries again.
		e.Log.Error("GitHub refuses the check run", "repo", repo.Name, "head", head, "error", err)
		return store.Again{}, nil
	}
	return store.Again{}, err
}

// publish writes a commit's check run if it is out of date, and returns what it then shows.
func (e *engine) publish(ctx context.Context, repo github.Repo, head string, asked stored.Rank) (checks.Conclusion, error) {
	w, err := e.pendingWrite(ctx, repo, head, asked)
	if err != nil {
		return "", err
	}
	if w == nil {
		shown, err := state.WrittenCheck(e.DB.Reader(ctx), repo.ID, head)
		return shown.Conclusion, err
	}
	return w.report.Conclusion, e.write(ctx, repo, *w)
}

// checkWrite replaces what a commit's check run shows.
type checkWrite struct {
	head   string
	number int
	shown  checks.Written
	report checks.Report
	rank   stored.Rank
}

// pendingWrite is nil if the check run is up to date. It speaks for every open pull request with that head.
func (e *engine) pendingWrite(ctx context.Context, repo github.Repo, head string, asked stored.Rank) (*checkWrite, error) {
	w := &checkWrite{head: head}
	pulls, err := state.PullsAt(e.DB.Reader(ctx), repo.ID, head)
	if err != nil {
		return nil, err
	}
	if w.shown, err = state.WrittenCheck(e.DB.Reader(ctx), repo.ID, head); err != nil {
		return nil, err
	}
	var reports []checks.Report
	var last *stored.Pull
	for _, pull := range pulls {
		switch w.number = pull.Number; {
		case pull.Report == nil && pull.Open && pull.Managed:
			reports = append(reports, checks.Report{Conclusion: checks.InProgress, Title: "Deciding", Summary: "approvebot has not decided yet."})
		case pull.Report == nil:
		case pull.Open:
			reports = append(reports, *pull.Report)
		case last == nil || !last.Merged:
			last = pull
		}
	}
	open := len(reports) > 0
	if !open && last != nil {
		reports = append(reports, *last.Report)
	}
	if len(reports) == 0 {
		if w.shown.Conclusion != checks.Success && !w.shown.Unsure {
			return nil, nil
		}
		reports = append(reports, checks.Report{Conclusion: checks.Cancelled, Title: decide.OldHead, Summary: reason.Superseded.Line("What was permitted for this commit has lapsed.")})
	}
	if w.report = checks.Combine(reports); w.shown.Shows(w.report) {
		return nil, nil
	}
	w.rank = decide.WriteRank(w.shown, w.report, open, asked)
	return w, nil
}

// write sends a report. A courtesy that would have to wait is dropped.
func (e *engine) write(ctx context.Context, repo github.Repo, w checkWrite) error {
	head, written, report := w.head, w.shown, w.report
	ctx = ratelimit.WithWaiter(at(ctx, w.rank), ratelimit.Waiter{Repo: repo.ID, Number: w.number})
	ctx, release, err := e.Limiter.Admit(ctx, repo.Installation, ratelimit.Need{REST: 1, Writes: 1})
	if _, limited := github.WaitUntil(err); limited && w.rank == stored.RankCourtesy {
		return nil
	} else if err != nil {
		return err
	}
	defer release()
	remember := func(w checks.Written) error {
		return e.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return state.SaveWrittenCheck(tx, repo.ID, head, w) })
	}
	id := int64(0)
	if written.Editable(report) {
		id = written.RunID
	}
	// After a pause of the process, another replica may have written something newer.
	call, cancel := context.WithTimeout(ctx, ghdata.LongestCall)
	defer cancel()
	// If the answer is lost, nothing is assumed about what the check shows.
	if err := remember(checks.Written{Unsure: true}); err != nil {
		return err
	}
	id, err = repo.WriteCheck(call, id, head, report)
	if _, limited := github.WaitUntil(err); limited {
		if err := remember(written); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	return remember(checks.Written{RunID: id, Conclusion: report.Conclusion, Digest: report.Digest()})
}
