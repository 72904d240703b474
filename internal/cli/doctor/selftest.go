package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/ratelimit"
)

// BranchPrefix starts the name of every branch that the self-test makes.
const BranchPrefix = "approvebot-selftest-"

const cleanUpTimeout = time.Minute

// A trial is one run of the self-test. It merges one branch of its own into another.
type trial struct {
	*exam
	repo github.Repo
	// patience is how long GitHub may take to show what it was sent.
	patience   time.Duration
	base, head string
	// stale is the head branch's first commit, and tip its second.
	stale, tip          string
	number              int
	merged, interrupted bool
	// made holds the branches that may exist.
	made []string
}

// SelfTest makes the server's writes on throwaway branches of a repository, and removes those even if ctx ends.
func SelfTest(ctx context.Context, settings config.Settings, name, version string, patience time.Duration) (r Report) {
	defer r.hideSecrets(settings)
	e := newExam(&r, settings)
	e.check("settings").ok("approvebot %s on %s/%s, as App %d on %s", version, runtime.GOOS, runtime.GOARCH, settings.AppID, settings.GitHubURL)
	repo, defaultBranch, found := e.find(ctx, name)
	if !found {
		return r
	}
	id := BranchPrefix + strings.ToLower(rand.Text()[:10])
	t := &trial{exam: e, repo: repo, patience: patience, base: id + "-base", head: id + "-head"}
	defer t.cleanUp(ctx)
	// If the log cannot be read, the step that needs it says so.
	earlier, _, _ := e.github.Deliveries(ctx, "")
	if !t.step(ctx, "pull request", "Give the App contents: write and pull_requests: write, in a repository that has a commit and lets it create branches.",
		func(ctx context.Context) (string, error) { return t.open(ctx, defaultBranch) }) {
		return r
	}
	t.step(ctx, "check run", "Give the App checks: write. "+reportIt, t.checkRun)
	if t.step(ctx, "stale merge", "Do not let the App merge anywhere until this passes. If branch rules cover "+BranchPrefix+"*, use a repository without them. "+reportIt, t.staleMerge) {
		t.step(ctx, "pinned merge", "Use a repository without rules for "+BranchPrefix+"* branches. "+reportIt, t.pinnedMerge)
	}
	if !t.interrupted {
		t.delivery(ctx, earlier)
	}
	return r
}

func (t *trial) step(ctx context.Context, name, remedy string, try func(context.Context) (string, error)) bool {
	if t.interrupted {
		return false
	}
	detail, err := try(ctx)
	switch c := t.check(name); {
	case err == nil:
		c.ok("%s", detail)
	case ctx.Err() != nil:
		t.interrupted = true
		c.add(Problem, "interrupted", "Run the self-test again.")
	default:
		c.add(Problem, err.Error(), remedy)
	}
	return err == nil
}

// errNotYet is an answer that GitHub may still correct.
var errNotYet = errors.New("GitHub")

// await repeats a try for as long as it fails with errNotYet, within the trial's patience.
func (t *trial) await(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(t.patience)
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		if err := try(); !errors.Is(err, errNotYet) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// open makes both commits before the pull request, so that no read of it can lag a push.
func (t *trial) open(ctx context.Context, defaultBranch string) (string, error) {
	start, err := t.repo.ScratchTip(ctx, defaultBranch)
	if err != nil {
		return "", fmt.Errorf("cannot read the tip of %s: %w", defaultBranch, err)
	}
	for _, branch := range []string{t.base, t.head} {
		err := t.repo.ScratchBranch(ctx, branch, start)
		if !github.NotDone(err) {
			t.made = append(t.made, branch)
		}
		if err != nil {
			return "", fmt.Errorf("cannot create the branch %s: %w", branch, err)
		}
	}
	for i, commit := range []*string{&t.stale, &t.tip} {
		if *commit, err = t.repo.ScratchCommit(ctx, t.head, fmt.Sprintf("%s-%d.txt", t.head, i+1), selfTestTitle); err != nil {
			return "", fmt.Errorf("cannot commit to %s: %w", t.head, err)
		}
	}
	if t.number, err = t.repo.ScratchPull(ctx, t.head, t.base, selfTestTitle, "`approvebot selftest` opened this between two throwaway branches, and deletes both."); err != nil {
		return "", fmt.Errorf("cannot open a pull request: %w", err)
	}
	return fmt.Sprintf("opened #%d, from %s into %s", t.number, t.head, t.base), nil
}

// selfTestTitle keeps the repository's workflows from running.
const selfTestTitle = "approvebot self-test [skip ci]"

// read waits until the server's own query shows the pull request as wanted.
func (t *trial) read(ctx context.Context, unless string, wanted func(*github.Pull) bool) (pull *github.Pull, err error) {
	err = t.await(ctx, func() error {
		pull, err = t.repo.ReadPull(ctx, t.number)
		if errors.Is(err, github.ErrNoPull) || err == nil && !wanted(pull) {
			return fmt.Errorf("%w %s", errNotYet, unless)
		}
		return err
	})
	return pull, err
}

func (t *trial) checkRun(ctx context.Context) (string, error) {
	report := checks.Report{Conclusion: checks.InProgress, Title: "Self-test", Summary: "`approvebot selftest` wrote this."}
	id, err := t.repo.WriteCheck(ctx, 0, t.tip, report)
	if err != nil {
		return "", fmt.Errorf("cannot create a check run: %w", err)
	}
	// It does not pass, since the commit outlives its branch and must not meet a required check.
	report.Conclusion, report.Buttons = checks.ActionRequired, []checks.Button{{Verb: checks.TryAgain, On: fmt.Sprint(t.number)}}
	if _, err := t.repo.WriteCheck(ctx, id, t.tip, report); err != nil {
		return "", fmt.Errorf("cannot complete the check run with a button: %w", err)
	}
	// A running server may add a run of its own, which then hides this one.
	_, err = t.read(ctx, "took the check run, and does not show it on the pull request", func(p *github.Pull) bool {
		return slices.ContainsFunc(p.Results, func(r checks.Result) bool { return r.ID >= id && r.App == t.settings.AppID })
	})
	return "created, completed with a button, and read back", err
}

// merge asks to merge a commit, once the pull request is seen to still lead into the trial's own branch.
func (t *trial) merge(ctx context.Context, sha string) (landed string, err error) {
	err = t.await(ctx, func() error {
		pull, err := t.read(ctx, "has not worked out whether the pull request can merge", func(p *github.Pull) bool { return !p.Open || !p.Computing })
		switch {
		case err != nil:
			return err
		case !pull.Open || pull.Base != t.base || pull.Head != t.tip:
			return errors.New("someone else has changed, closed or merged the pull request")
		case len(pull.Protection.Methods) == 0:
			return errors.New("the repository and its rules allow no method of merging")
		}
		landed, err = t.repo.Merge(ctx, t.number, github.MergeCall{SHA: sha, Method: pull.Protection.Methods[0], Title: selfTestTitle})
		if refusal := github.Refused(err); refusal != nil && refusal.Status == http.StatusMethodNotAllowed {
			return fmt.Errorf("%w does not allow the merge: %s", errNotYet, refusal.Message)
		}
		t.merged = err == nil
		return err
	})
	return landed, err
}

func (t *trial) staleMerge(ctx context.Context) (string, error) {
	_, err := t.merge(ctx, t.stale)
	switch refusal := github.Refused(err); {
	case err == nil:
		return "", fmt.Errorf("GitHub merged although the call named %s and the head was %s", text.Short(t.stale), text.Short(t.tip))
	case refusal == nil || refusal.Status != http.StatusConflict:
		return "", fmt.Errorf("a merge with a stale SHA should be refused with 409: %w", err)
	}
	return fmt.Sprintf("a merge with the stale SHA %s was refused with 409", text.Short(t.stale)), nil
}

func (t *trial) pinnedMerge(ctx context.Context) (string, error) {
	landed, err := t.merge(ctx, t.tip)
	if err != nil {
		return "", fmt.Errorf("cannot merge %s: %w", text.Short(t.tip), err)
	}
	_, err = t.read(ctx, "confirmed the merge, and does not show it", func(p *github.Pull) bool { return p.Merged && p.MergeCommit == landed })
	return fmt.Sprintf("%s merged as %s, and was read back", text.Short(t.tip), text.Short(landed)), err
}

// delivery takes GitHub's word for whether the trial's events reached the server. It names no address, since a relay's is a secret.
func (t *trial) delivery(ctx context.Context, earlier []github.Delivery) {
	c := t.check("webhook")
	if hook, err := t.github.Hook(ctx); github.NotFound(err) || err == nil && (hook.GetURL() == "" || hook.GetURL() == github.NoHook) {
		c.add(Warning, "the App sends no webhooks, so delivery was not tried", "Make the webhook active on the App's settings page.")
		return
	}
	var sent github.Delivery
	err := t.await(ctx, func() error {
		recent, _, err := t.github.Deliveries(ctx, "")
		for _, d := range recent {
			if d.Repository == t.repo.ID && d.Event == "pull_request" && !d.Redelivery && !slices.ContainsFunc(earlier, func(e github.Delivery) bool { return e.ID == d.ID }) {
				sent = d
				return nil
			}
		}
		if err == nil {
			err = fmt.Errorf("%w has logged no delivery for the pull request in %v", errNotYet, t.patience)
		}
		return err
	})
	switch {
	case errors.Is(err, github.ErrNoLog):
		c.add(Warning, err.Error()+", so delivery cannot be confirmed", "Look under Advanced on the App's settings page.")
	case err != nil:
		c.add(Problem, err.Error(), "Make sure that the webhook is active and that the App subscribes to pull_request; `approvebot doctor` checks both.")
	case !sent.Arrived():
		c.add(Problem, fmt.Sprintf("the delivery of pull_request.%s failed with %q (%d)", sent.Action, sent.Status, sent.StatusCode), deliveryRemedy(sent.StatusCode))
	default:
		c.ok("pull_request.%s was delivered, and answered with %d", sent.Action, sent.StatusCode)
	}
}

func (t *trial) cleanUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ratelimit.WithPriority(context.WithoutCancel(ctx), ratelimit.Stop), cleanUpTimeout)
	defer cancel()
	c, clean := t.check("clean-up"), true
	if t.number != 0 && !t.merged {
		// If this fails, deleting its branch closes it too.
		_ = t.repo.CloseScratchPull(ctx, t.number)
	}
	for _, branch := range slices.Backward(t.made) {
		if err := t.delete(ctx, branch); err != nil {
			clean = false
			c.add(Problem, fmt.Sprintf("cannot delete the branch %s: %v", branch, err), "Delete it yourself.")
		}
	}
	if clean && len(t.made) > 0 {
		c.ok("the throwaway branches are deleted")
	}
}

func (t *trial) delete(ctx context.Context, branch string) error {
	return t.await(ctx, func() error {
		err := t.repo.DeleteBranch(ctx, branch)
		if err != nil && github.Refused(err) == nil {
			return fmt.Errorf("%w did not answer: %w", errNotYet, err)
		}
		// The repository may delete a merged branch by itself, and GitHub refuses that and a protected one alike.
		if err != nil && github.NotFound(failure(t.repo.ScratchTip(ctx, branch))) {
			return nil
		}
		return err
	})
}

// hideSecrets guards against an error that quotes one, as a proxy's might.
func (r *Report) hideSecrets(s config.Settings) {
	for i := range r.Findings {
		detail := scan.Redact(r.Findings[i].Detail)
		for _, secret := range []string{s.WebhookSecret, s.PreviousWebhookSecret, s.OwnerToken, s.ClientSecret} {
			if secret != "" {
				detail = strings.ReplaceAll(detail, secret, "[redacted]")
			}
		}
		r.Findings[i].Detail = detail
	}
}
