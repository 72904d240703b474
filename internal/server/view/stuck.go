package view

import (
	"cmp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/approvebot/approvebot/internal/reason"
)

// wait describes one reason to wait, for lists.
type wait struct {
	label string
	// remedy says what would free the pull request. It is empty for a wait that ends by itself.
	remedy string
	// stuckAfter is how long the wait may last before it counts as stuck. Zero is for ever.
	stuckAfter time.Duration
}

const atOnce = time.Nanosecond

// What a person or the policy stopped on purpose has a remedy, and is not stuck.
var waits = map[reason.Code]wait{
	reason.CIFailed:        {"CI failed", "Run the failed check again, or push a fix.", atOnce},
	reason.Conflict:        {"Conflicts", "Rebase it, or have its bot recreate it.", atOnce},
	reason.Behind:          {"Behind its base", "Update its branch.", atOnce},
	reason.BaseRed:         {"Base is red", "Make the base's CI green again.", atOnce},
	reason.ReviewRequired:  {"Needs a review", "Get the review that protection requires, on GitHub.", atOnce},
	reason.MergeRefused:    {"GitHub refused", "Remove the cause that GitHub gave, then press Try again on its check.", atOnce},
	reason.Dequeued:        {"Left the merge queue", "Press Try again on its check.", atOnce},
	reason.MissingAccess:   {"App lacks a permission", "Grant the App the permission. approvebot doctor names it.", atOnce},
	reason.NoMergeMethod:   {"No merge method", "Allow one merge method in both the repository and the branch's rules.", atOnce},
	reason.MergedButOpen:   {"Merged, but left open", "Close it.", atOnce},
	reason.SharedCommit:    {"Shares its commit", "Approve or close the other pull request with this commit.", atOnce},
	reason.PolicyInvalid:   {"Policy is broken", "Fix the policy file on the default branch.", atOnce},
	reason.Stalled:         {"Keeps failing", "Run approvebot doctor, and read the error on its page.", atOnce},
	reason.Expired:         {"Request expired", "Press Ask again.", atOnce},
	reason.NotDone:         {"Merge failed", "Press Ask again.", atOnce},
	reason.ReleaseBlocked:  {"Blocked release", "Close it, or have an owner lift the block.", atOnce},
	reason.Malware:         {"Malware", "Close it.", atOnce},
	reason.ReleasesUnknown: {"Unreadable lock file", "Lift the blocks in its ecosystem, or check the file and merge it by hand.", atOnce},
	reason.SecretFound:     {"Adds a secret", "Take the secret out of its commits, and revoke it.", atOnce},
	reason.ListTruncated:   {"Too large to read", "Check it and merge it by hand.", atOnce},

	reason.ReleaseLookup:         {"Looking up releases", "Run approvebot doctor, which checks deps.dev and OSV.", time.Hour},
	reason.AdvisoriesUnavailable: {"OSV does not answer", "Run approvebot doctor, which checks OSV.", time.Hour},
	reason.NoCI:                  {"No CI", "Make CI run on it, or set merge.allow_no_checks.", time.Hour},
	reason.Computing:             {"Waiting for GitHub", "Push to it, so that GitHub works out again whether it can merge.", time.Hour},
	reason.CIPending:             {"Waiting for CI", "Start or restart the check that has not finished, or stop requiring it.", 6 * time.Hour},
	reason.BaseUnverified:        {"Waiting for the base's CI", "Restart the base's CI.", 6 * time.Hour},

	reason.Held:             {"On hold", "Take the hold label off.", 0},
	reason.Paused:           {"Paused", "Resume the pause.", 0},
	reason.Draft:            {"Draft", "Mark it ready for review.", 0},
	reason.ChangesRequested: {"Changes requested", "Have that review approved or dismissed.", 0},
	reason.Rejected:         {"Rejected", "Close it, or press Ask again.", 0},
	reason.Revoked:          {"Revoked", "Close it, or press Ask again.", 0},
	reason.RuleDenies:       {"Denied by a rule", "Close it, or change the rule.", 0},
	reason.FloorDenies:      {"Denied by a mandatory rule", "Close it, or have the owner's or the server's rule changed.", 0},
	reason.RepoNotAllowed:   {"Repository not allowed", "Add the repository to the server's guardrails, or merge it by hand.", 0},
	reason.Stacked:          {"Stacked", "Merge the pull requests beneath it.", 0},
	reason.DryRun:           {"Would merge", "Take dry_run out of the policy.", 0},
	reason.GateOnly:         {"May merge", "Merge it yourself, or turn merge.enabled on.", 0},

	reason.NoRule:        {label: "No rule permits it"},
	reason.RuleHolds:     {label: "A rule asks for a person"},
	reason.RateLimited:   {label: "Waiting for GitHub's limits"},
	reason.ReleaseYoung:  {label: "Release is too young"},
	reason.WaveWait:      {label: "Waiting for an earlier wave"},
	reason.Vulnerability: {label: "New vulnerability"},
	reason.WaveFailed:    {label: "An earlier wave failed"},
	reason.ReadLags:      {label: "Waiting for GitHub to catch up"},
	reason.Settling:      {label: "Waiting for late CI"},
}

// Label names a reason in a few words.
func Label(code reason.Code) string {
	if label := waits[code].label; label != "" || code == "" {
		return label
	}
	first, size := utf8.DecodeRuneInString(string(code))
	return string(unicode.ToUpper(first)) + strings.ReplaceAll(string(code[size:]), "_", " ")
}

// stuck reports whether a pull request will not move by itself, and is in nobody's inbox.
func (l *Listed) stuck(now time.Time) bool {
	after := waits[l.Reason].stuckAfter
	return after > 0 && !l.InInbox && !l.inLine() && (after == atOnce || now.Sub(l.Since) >= after)
}

// inLine reports whether approvebot is going to update the branch itself.
func (l *Listed) inLine() bool { return l.Reason == reason.Behind && l.Line != "" }

func (l *Listed) remedy() string {
	w := waits[l.Reason]
	if w.stuckAfter > atOnce && !l.Stuck || l.inLine() {
		w.remedy = ""
	}
	if l.InInbox {
		return cmp.Or(w.remedy, "Decide it in the inbox.")
	}
	return w.remedy
}
