package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// forRelease reads the release that an owner's form names.
func forRelease(handle func(*visit, release.ID) (receipt, error)) func(*visit) (receipt, error) {
	return func(v *visit) (receipt, error) {
		if !v.viewer.Owner {
			return receipt{}, reason.OwnerOnly.Refuse("Nothing was changed: only an owner of this server can block, unblock and recall. Ask one.")
		}
		id, err := v.releaseNamed(v.r.PostForm.Get("release"))
		if err != nil {
			return receipt{}, err
		}
		return handle(v, id)
	}
}

// blockLines describes the block on exactly this release, which blocking would replace and unblocking lift.
func (v *visit) blockLines(id release.ID) ([]receiptLine, error) {
	block, err := state.FindBlock(v.q, release.Loosely(id))
	if block == nil {
		return nil, err
	}
	return []receiptLine{{Name: "Blocked by " + block.By + " at " + stamp(block.At), Text: block.Why}}, err
}

func (v *visit) block(id release.ID) (_ receipt, err error) {
	what := "it"
	if id.Version == "" {
		what = "any version of it"
	}
	question := receipt{Title: "Block " + id.String() + "?", Text: "No pull request that brings " + what + " in will merge, in any repository, whatever rules and approvals say."}
	if question.Lines, err = v.blockLines(id); err != nil || v.ask(&question, "Block it") {
		return question, err
	}
	_, err = v.Fleet.Block(v.r.Context(), v.viewer.Actor, id, v.r.PostForm.Get("why"))
	return receipt{Title: "Blocked " + id.String(), Text: "What has merged already stays until you recall it."}, err
}

func (v *visit) unblock(id release.ID) (_ receipt, err error) {
	question := receipt{Title: "Unblock " + id.String() + "?", Text: "Pull requests that bring it in are judged afresh, and may merge at once."}
	if question.Lines, err = v.blockLines(id); err != nil || v.ask(&question, "Unblock it") {
		return question, err
	}
	if err := v.Fleet.Unblock(v.r.Context(), v.viewer.Actor, id); err != nil && !refusedFor(err, reason.NotBlocked) {
		return receipt{}, err
	}
	return receipt{Title: "Unblocked " + id.String(), Text: "That block is lifted. Any other block stays in force."}, nil
}

func (v *visit) recall(id release.ID) (receipt, error) {
	pulls, err := fleet.Pulls(v.q, id)
	if err != nil {
		return receipt{}, err
	}
	if pulls = slices.DeleteFunc(pulls, func(pull fleet.Pull) bool { return !recallable(pull) }); len(pulls) == 0 {
		return receipt{Title: "Nothing to recall", Text: "No merge that brought " + id.String() + " in is left without a revert."}, nil
	}
	question := receipt{Title: "Recall " + id.String() + "?", Lines: mergeLines(pulls),
		Text: "For each merge below, approvebot opens a pull request that reverts all of that merge. Each waits for a person."}
	if v.ask(&question, "Open "+count(len(pulls), "revert", "reverts")) {
		return question, nil
	}
	merges, err := v.Fleet.Recall(v.r.Context(), v.viewer.Actor, id)
	return receipt{Title: "Recall of " + id.String(), Lines: mergeLines(merges),
		Text: count(len(merges), "merge", "merges") + " brought it in. Each revert that is opened waits in the inbox."}, err
}

// recallable reports whether a recall would open a revert for a pull request.
func recallable(pull fleet.Pull) bool {
	return pull.State == release.Merged && pull.Standing != fleet.Reverted && (pull.Recall == nil || pull.Recall.State == stored.RecallFailed)
}

func mergeLines(merges []fleet.Pull) (lines []receiptLine) {
	for _, merge := range merges {
		line := receiptLine{Name: fmt.Sprint(merge.Repo, "#", merge.Number), URL: merge.URL, Text: cmp.Or(recallText(merge), merge.Title)}
		if merge.Recall != nil {
			line.URL = cmp.Or(merge.Recall.URL, line.URL)
		} else if merge.Standing == fleet.Reverted {
			line.Text = "It is reverted already."
		}
		lines = append(lines, line)
	}
	return lines
}

// recallText says how far the revert of a merge has got.
func recallText(merge fleet.Pull) string {
	switch r := merge.Recall; {
	case r == nil:
		return ""
	case r.State == stored.RecallFailed:
		return "It could not be reverted. " + r.Problem
	case r.Revert != 0:
		return fmt.Sprintf("Its revert is #%d.", r.Revert)
	}
	return "Its revert is being opened."
}
