package hooks

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// TaskWrite is the kind of task that labels, comments or requests a review.
const TaskWrite = "hook"

const (
	giveUpAfter = 24 * time.Hour
	brokenRetry = 5 * time.Minute
	// clockSkew is how far GitHub's clock may be behind this server's.
	clockSkew = 5 * time.Minute
)

// write is the payload of such a task.
type write struct {
	ID      string        `json:"id"`
	Hook    policy.Hook   `json:"hook"`
	At      time.Time     `json:"at"`
	Subject string        `json:"subject"`
	Target  stored.Target `json:"target"`
	Comment string        `json:"comment,omitempty"`
}

// canWrite leaves out requests whose number is only their requester's word, such as a tool call's.
func canWrite(hook policy.Hook, e Event) bool {
	kind := stored.TaskKind(e.Subject)
	return kind == stored.TaskPull || kind == stored.TaskPlan && hook.Action != policy.ActionRequestReview
}

// queueWrite has the hook act once for a pull request or plan, ever: a label that someone took off stays off.
func queueWrite(tx *store.Tx, hook policy.Hook, e Event) error {
	id := onceKey(hook, e)
	if fresh, err := state.RecordHookEvent(tx, id, e.Subject); err != nil || !fresh {
		return err
	}
	w := write{ID: id, Hook: hook, At: clock.Now().UTC(), Subject: e.Subject, Target: e.Target}
	if hook.Action == policy.ActionComment {
		// Only inside a code span does GitHub leave mentions and references alone.
		w.Comment = scan.Redact(hook.Comment(text.Code(e.Title), e.Target.Number, text.Code(string(e.Reason))))
	}
	w.Hook.Params.Message = ""
	// GitHub refuses the whole request if it names the author.
	w.Hook.Params.Reviewers = slices.DeleteFunc(slices.Clone(hook.Params.Reviewers), func(login string) bool { return strings.EqualFold(login, e.Author) })
	if hook.Action == policy.ActionRequestReview && len(w.Hook.Params.Reviewers)+len(hook.Params.Teams) == 0 {
		return nil
	}
	payload, err := json.Marshal(w)
	if err != nil {
		return err
	}
	// With a lane of their own, hooks that wait for a budget hold up no merge.
	return tx.Wake(store.Task{Key: TaskWrite + ":" + id, Lane: fmt.Sprint("hooks:", e.Target.Installation),
		Installation: e.Target.Installation, Payload: string(payload), Priority: store.Background})
}

// Writer carries out the hooks that change something on GitHub.
type Writer struct {
	DB       *store.DB
	GitHub   *github.Client
	Policies *lookup.Finder
	Log      *slog.Logger
}

// Handle runs TaskWrite.
func (h Writer) Handle(ctx context.Context, task store.Task) (store.Again, error) {
	var w write
	if err := json.Unmarshal([]byte(task.Payload), &w); err != nil {
		return store.Again{}, h.end(ctx, w, reason.HookFailed, fmt.Sprintf("The hook in task %s cannot be read.", task.Key))
	}
	q := h.DB.Reader(ctx)
	repo, err := state.RepoByID(q, w.Target.RepoID)
	if err != nil || repo == nil || !repo.Active {
		return store.Again{}, err
	}
	if pause, err := state.PauseOn(q, repo.Target()); err != nil || pause != nil {
		return approval.AfterPause(), err
	}
	under, err := h.Policies.Stored(q, repo.Name, repo)
	if err != nil {
		return store.Again{}, err
	}
	// The policy may have changed since the hook fired, and a broken one does not say which labels it reserves.
	if under.Broken != "" && w.Hook.Action == policy.ActionLabel {
		if clock.Since(w.At) < giveUpAfter {
			return store.Again{At: clock.Now().Add(brokenRetry), Why: "the policy is broken"}, nil
		}
		return store.Again{}, h.end(ctx, w, reason.HookFailed, fmt.Sprintf("Hook %q set nothing: %s is broken.", w.Hook.Name, under.Source))
	}
	if i := slices.IndexFunc(w.Hook.Params.Labels, under.Policy.ReservedLabel); i >= 0 {
		return store.Again{}, h.end(ctx, w, reason.HookFailed, fmt.Sprintf("Hook %q set nothing: %q is now a queue or plan label.", w.Hook.Name, w.Hook.Params.Labels[i]))
	}
	did, err := perform(ratelimit.WithPriority(ctx, ratelimit.Sweep), h.GitHub.In(*repo), w)
	_, limited := github.WaitUntil(err)
	switch {
	case err == nil:
		return store.Again{}, h.end(ctx, w, reason.HookActed, fmt.Sprintf("Hook %q %s after %s.", w.Hook.Name, did, w.Hook.On))
	case limited || ctx.Err() != nil || github.Refused(err) == nil && clock.Since(w.At) < giveUpAfter:
		return store.Again{}, err
	}
	return store.Again{}, h.end(ctx, w, reason.HookFailed, fmt.Sprintf("Hook %q was given up: %s", w.Hook.Name, text.Clip(text.Plain(scan.Redact(err.Error())), 300)))
}

// perform may be repeated after a lost answer.
func perform(ctx context.Context, repo github.Repo, w write) (did string, err error) {
	params, number := w.Hook.Params, w.Target.Number
	switch w.Hook.Action {
	case policy.ActionLabel:
		return "added the label " + strings.Join(params.Labels, " and "), repo.AddLabels(ctx, number, params.Labels)
	case policy.ActionRequestReview:
		var slugs []string
		for _, team := range params.Teams {
			slugs = append(slugs, team[strings.LastIndexByte(team, '/')+1:])
		}
		return "requested a review from " + text.List(slices.Concat(params.Reviewers, params.Teams)), repo.RequestReview(ctx, number, params.Reviewers, slugs)
	}
	marker := "<!-- approvebot hook " + w.ID + " -->"
	if posted, err := repo.HasComment(ctx, number, w.At.Add(-clockSkew), marker); err != nil || posted {
		return "commented", err
	}
	return "commented", repo.Comment(ctx, number, w.Comment+"\n\n"+marker)
}

func (h Writer) end(ctx context.Context, w write, code reason.Code, what string) error {
	if code != reason.HookActed {
		h.Log.Error(code.Line(what), "repo", w.Target.Repo, "number", w.Target.Number)
	}
	return h.DB.Write(ctx, func(tx *store.Tx) error {
		return state.Audit(tx, stored.Entry{Action: string(code), Actor: stored.Self, Subject: w.Subject, Detail: stored.Detail{Reason: code, Text: what, Target: w.Target}})
	})
}
