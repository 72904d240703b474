package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

// Case is everything that a judgement rests on. It is stored without Now and Facts,
// so that new facts can be judged without reading GitHub again.
type Case struct {
	Now    time.Time       `json:"-"`
	Repo   string          `json:"repo"`
	Policy policy.Releases `json:"policy"`
	// Interval is how long an answer from OSV counts.
	Interval time.Duration `json:"interval"`
	Opened   time.Time     `json:"opened"`
	Incoming deps.Incoming `json:"incoming"`
	Facts    Facts         `json:"-"`
}

// Judgement says what stands between a pull request's releases and a merge. The zero value is nothing.
type Judgement struct {
	// Objections deny the pull request, or send it to a person.
	Objections []Objection
	// Holds make it wait. The first that applies is the one to show.
	Holds []Hold
	// SecurityFix means that every release which the bot names is the fix of an advisory.
	SecurityFix bool
	// Looking means that an answer is on its way, so that it is too early to ask a person.
	Looking bool
	// Note tells a person what their approval would waive.
	Note string
	// Shows is what an approval given now covers. Its record keeps it, for Wait and Unshown.
	Shows []string
	// WakeAt is when time alone may next change the objections.
	WakeAt time.Time
	// Looks asks for the bases of earlier waves to be read.
	Looks []Look
}

// Objection is a finding for the desk.
type Objection struct {
	desk.Finding
	// waiver is the entry of Shows that answers it.
	waiver string
}

// Hold is a reason to wait.
type Hold struct {
	Code        reason.Code
	Title, Text string
	// Until is when it ends by itself. Any other hold ends with new facts, which wake the pull request.
	Until time.Time
	// Stops marks a hold that is as strict as a denial, and so comes before CI and approvals.
	Stops bool
	// waiver is the entry of Shows that lifts it. Without one, an approval does not.
	waiver string
}

// Judge weighs a pull request's releases.
func Judge(c Case) Judgement {
	j := judge{Case: c}
	if c.Facts.Recall != nil {
		j.object(reason.Recall, "", "This reverts a merge of %s, which was recalled.", c.Facts.Recall)
	}
	j.blocks()
	if Judges(c.Policy) {
		for _, step := range []func(){j.origins, j.advisories, j.ages, j.waves} {
			step()
		}
		for _, in := range c.Incoming.Releases {
			j.Shows = append(j.Shows, FactsKey(in))
		}
	}
	if j.Looking && (len(j.Holds) == 0 || !j.Holds[0].Stops) {
		j.Holds = slices.Insert(j.Holds, 0, Hold{Code: reason.ReleaseLookup, Title: "Looking up its releases", Text: "The releases that it brings in are being looked up."})
	}
	// A verdict quotes only the first objection, and an approval waives them all.
	if len(j.Objections) > 1 {
		var others []string
		for _, o := range j.Objections[1:] {
			others = append(others, strings.TrimSuffix(o.Message, "."))
		}
		j.notes = slices.Insert(j.notes, 0, "Also: "+text.List(others)+".")
	}
	slices.Sort(j.Shows)
	j.Shows, j.Note = slices.Compact(j.Shows), strings.Join(j.notes, " ")
	return j.Judgement
}

// Findings are the objections, for desk.Request.Doubts.
func (j Judgement) Findings() (findings []desk.Finding) {
	for _, o := range j.Objections {
		findings = append(findings, o.Finding)
	}
	return findings
}

// Wait returns the hold that applies, or nil. shown is the approval's Shows, and nil without an approval.
func (j Judgement) Wait(shown []string) *Hold {
	for _, hold := range j.Holds {
		if !has(shown, hold.waiver) {
			return &hold
		}
	}
	return nil
}

// Unshown returns an objection that a record with these Shows did not put before its approvers, or "".
func (j Judgement) Unshown(shown []string) string {
	for _, o := range j.Objections {
		if !has(shown, o.waiver) {
			return o.Message
		}
	}
	return ""
}

func has(sorted []string, waiver string) bool {
	_, found := slices.BinarySearch(sorted, waiver)
	return found
}

// judge gathers a judgement step by step.
type judge struct {
	Case
	Judgement
	notes []string
	// fixes holds the keys of the releases that are security fixes.
	fixes []string
}

func (j *judge) deny(code reason.Code, format string, args ...any) {
	j.Objections = append(j.Objections, Objection{Finding: desk.Finding{Code: code, Message: fmt.Sprintf(format, args...), Deny: true}})
}

// object sends the pull request to a person. about tells the objection from others with its code.
func (j *judge) object(code reason.Code, about, format string, args ...any) {
	j.objectUnless(string(code)+" "+about, code, format, args...)
}

func (j *judge) objectUnless(waiver string, code reason.Code, format string, args ...any) {
	j.Objections = append(j.Objections, Objection{desk.Finding{Code: code, Message: fmt.Sprintf(format, args...)}, waiver})
	j.Shows = append(j.Shows, waiver)
}

func (j *judge) wakeAt(t time.Time) {
	if t.After(j.Now) && (j.WakeAt.IsZero() || t.Before(j.WakeAt)) {
		j.WakeAt = t
	}
}

// known takes a release that was never seen for one that is seen now.
func (j *judge) known(key string) Known {
	known := j.Facts.Known[key]
	if known.FirstSeen.IsZero() {
		known.FirstSeen = j.Now
	}
	return known
}

// blocks says nothing of who blocked a release or why, since a check run can be public.
func (j *judge) blocks() {
	if len(j.Facts.Blocks) == 0 {
		return
	}
	blocks := indexBlocks(j.Facts.Blocks)
	for _, in := range j.Incoming.Releases {
		switch block := blocks.on(in.Release); {
		case block == nil:
		case block.Advisory == "":
			j.deny(reason.ReleaseBlocked, "It brings in %s, which is blocked. An owner of this server can lift that with approvebot unblock.", in)
		case !LooksUpAdvisories(j.Policy, in) || j.known(Key(in.Release)).Malware() == nil:
			j.deny(reason.Malware, malwareText, in, block.Advisory)
		}
	}
	for _, file := range j.Incoming.Unread {
		if slices.ContainsFunc(j.Facts.Blocks, func(b Block) bool { return file.Hides(b.Ecosystem) }) {
			j.Holds = append(j.Holds, Hold{Code: reason.ReleasesUnknown, Stops: true, Title: "It may hold a blocked release", Text: fmt.Sprintf(
				"%s It could hold a release that is blocked, so this waits until that block is lifted. Or check the file, and merge by hand.", unread(file))})
		}
	}
}

// origins objects where it cannot be told what a release is.
func (j *judge) origins() {
	for _, file := range j.Incoming.Unread {
		j.object(reason.ReleasesUnknown, file.Path, "%s The releases that it brings in are unknown.", unread(file))
	}
	for _, in := range j.Incoming.Releases {
		if in.MovedToDefaultHost && j.Policy.Trusts(in.Name) {
			j.object(reason.ReleaseRehosted, Key(in.Release), "%s is in releases.trusted, and now comes from the public host, where anyone may have published it.", in)
		}
	}
}

func unread(file deps.Unread) string {
	return fmt.Sprintf("%s could not be read: %s.", cmp.Or(file.Path, "Part of the change"), strings.TrimSuffix(file.Why, "."))
}

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }
