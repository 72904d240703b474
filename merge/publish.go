package merge

import (
	"context"
	"errors"
	"time"

	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/merge/internal/decide"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// show brings the head's check run in line with what was committed. before is the state at the start of the pass.
// A write that must wait becomes a task of its own, so that it costs no further read.
func (p *pass) show(ctx context.Context, before stored.Pull) error {
	if !p.Repo.Active || p.Pull.Report == nil {
		return nil
	}
	task := state.Task(p.Repo.Task(stored.TaskCheck, p.Pull.Head), store.Low)
	if p.task.Priority == store.Urgent && p.Pull.Open {
		task.Priority = store.Urgent
	} else if before.Permitted && !p.Pull.Permitted && p.Pull.Open {
		task.Priority = store.Normal
	}
	_, err := p.publish(ratelimit.WithPriority(ctx, urgency(task.Priority)), p.github, p.Pull.Head)
	if err == nil {
		return nil
	}
	var limited bool
	if task.Due, limited = github.WaitUntil(err); !limited {
		p.log.Warn("cannot write the check run", "error", err)
		task.Due = time.Now().Add(time.Second)
	}
	return p.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return tx.Wake(task) })
}

// writeChecks reports on commits other than the head. It leaves alone one that is another pull request's head.
func (p *pass) writeChecks(ctx context.Context, all []decide.Check) (err error) {
	for _, check := range all {
		others, failure := state.OpenPullsAt(p.DB.Reader(ctx), p.Repo.ID, check.Commit)
		if failure == nil && len(others) == 0 {
			failure = p.write(ratelimit.WithPriority(ctx, ratelimit.Merge), p.github, check.Commit, check.Report)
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
	_, err = e.publish(ratelimit.WithPriority(ctx, urgency(task.Priority)), e.GitHub.In(*repo), head)
	if refusal := github.Refused(err); refusal != nil && task.Failures >= checkRetries {
		// The next change of the pull request tries again.
		e.Log.Error("GitHub refuses the check run", "repo", repo.Name, "head", head, "error", err)
		return store.Again{}, nil
	}
	return store.Again{}, err
}

// publish writes a commit's check run, which speaks for every open pull request with that head.
func (e *engine) publish(ctx context.Context, repo github.Repo, head string) (checks.Conclusion, error) {
	pulls, err := state.PullsAt(e.DB.Reader(ctx), repo.ID, head)
	if err != nil {
		return "", err
	}
	var reports []checks.Report
	var last *stored.Pull
	for _, pull := range pulls {
		switch {
		case pull.Report == nil && pull.Open && pull.Managed:
			reports = append(reports, checks.Report{Conclusion: checks.InProgress, Title: "Deciding", Summary: "approvebot has not decided yet."})
		case pull.Report == nil:
		case pull.Open:
			reports = append(reports, *pull.Report)
		case last == nil || !last.Merged:
			last = pull
		}
	}
	if len(reports) == 0 && last != nil {
		reports = append(reports, *last.Report)
	}
	if len(reports) == 0 {
		if written, err := state.WrittenCheck(e.DB.Reader(ctx), repo.ID, head); err != nil || written.Conclusion != checks.Success && !written.Unsure {
			return "", err
		}
		reports = append(reports, checks.Report{Conclusion: checks.Cancelled, Title: decide.OldHead, Summary: reason.Superseded.Line("What was permitted for this commit has lapsed.")})
	}
	report := checks.Combine(reports)
	return report.Conclusion, e.write(ctx, repo, head, report)
}

// write sends a report unless GitHub is known to show it already.
func (e *engine) write(ctx context.Context, repo github.Repo, head string, report checks.Report) error {
	written, err := state.WrittenCheck(e.DB.Reader(ctx), repo.ID, head)
	if err != nil || written.Shows(report) {
		return err
	}
	ctx, release, err := e.Limiter.Admit(ctx, repo.Installation, ratelimit.Need{REST: 1, Writes: 1})
	if err != nil {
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
