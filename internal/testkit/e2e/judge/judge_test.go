package judge

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
)

// tale writes the history of one pull request, a second a step. Its first policy permits patches.
type tale struct {
	Evidence
	now, asOf  time.Time
	head, base string
	ids        int64
}

var pull = Pull{"acme/shop", 1}

func begin(author, head string) *tale {
	t := &tale{now: time.Unix(1e9, 0), head: head, base: "main", Evidence: Evidence{
		Reads: map[Pull][]Call{}, Merges: map[Pull][]Call{}, Acknowledged: map[Answer]time.Time{}, Heard: map[fixtures.Event]time.Time{},
		Policies: map[string]Policy{"patches": {true, []string{"patch"}}, "none": {Merges: true}, "dry run": {Automatic: []string{"patch"}}},
		Sizes:    map[string]string{"patch": "patch", "rebased patch": "patch", "major": "major"},
		Writers:  []string{"maintainer", "reviewer", "developer"}, App: "app[bot]", Bans: map[Pull]Ban{},
	}}
	return t.policy("patches").add(fixtures.Event{Kind: fixtures.Opened, Actor: author}).ci("success")
}

func patch() *tale { return begin(fixtures.Dependabot, "patch") }
func major() *tale { return begin(fixtures.Dependabot, "major").check() }

func (t *tale) tick() time.Time {
	t.now = t.now.Add(time.Second)
	return t.now
}

func (t *tale) add(e fixtures.Event) *tale {
	if e.Time, e.Repo, e.Number, e.Base = t.tick(), pull.Repo, pull.Number, t.base; e.SHA == "" && e.Kind != fixtures.MergeCalled {
		e.SHA = t.head
	}
	t.History = append(t.History, e)
	return t
}

func (t *tale) policy(text string) *tale {
	return t.add(fixtures.Event{Kind: fixtures.PolicySet, Text: text})
}

func (t *tale) ci(state string) *tale {
	return t.add(fixtures.Event{Kind: fixtures.CIReported, Name: "test", State: state})
}

func (t *tale) label(who, name string) *tale {
	return t.add(fixtures.Event{Kind: fixtures.Labeled, Actor: who, Name: name})
}

func (t *tale) push(who, head string) *tale {
	t.head = head
	return t.add(fixtures.Event{Kind: fixtures.Pushed, Actor: who}).ci("success")
}

func (t *tale) retarget() *tale {
	t.base = "release"
	return t.add(fixtures.Event{Kind: fixtures.Retargeted})
}

func (t *tale) check() *tale {
	t.ids++
	return t.add(fixtures.Event{Kind: fixtures.Checked, ID: t.ids, ExternalID: "1:" + t.base})
}

func (t *tale) last(kind fixtures.EventKind) fixtures.Event {
	for _, e := range slices.Backward(t.History) {
		if e.Kind == kind {
			return e
		}
	}
	panic("no event " + kind)
}

// clickUnheard presses a button of the newest check, which may be out of date.
func (t *tale) clickUnheard(who, label, request string) *tale {
	run := t.last(fixtures.Checked)
	return t.add(fixtures.Event{Kind: fixtures.Clicked, Actor: who, Name: label, Text: label + ":" + request, ID: run.ID, SHA: run.SHA, ExternalID: run.ExternalID})
}

func (t *tale) heard() *tale {
	click := t.last(fixtures.Clicked)
	t.Acknowledged[Answer{Sender: click.Actor, Button: click.Text}] = t.tick()
	return t
}

func (t *tale) click(who, label string) *tale { return t.clickUnheard(who, label, "first").heard() }
func (t *tale) approve() *tale                { return t.click("maintainer", "Approve") }

func (t *tale) review(who, state string) *tale {
	t.ids++
	t.add(fixtures.Event{Kind: fixtures.Reviewed, Actor: who, State: state, ID: t.ids})
	t.Acknowledged[Answer{Review: t.ids}] = t.tick()
	return t
}

func (t *tale) reviewed() *tale { return t.review("reviewer", fixtures.Approved) }

func (t *tale) dismiss() *tale {
	return t.add(fixtures.Event{Kind: fixtures.Dismissed, ID: t.last(fixtures.Reviewed).ID})
}

// lag makes the next read show the pull request as it is now.
func (t *tale) lag() *tale {
	t.asOf = t.tick()
	return t
}

// acked acknowledges the webhook of the newest event.
func (t *tale) acked() *tale {
	t.Heard[t.History[len(t.History)-1]] = t.tick()
	return t
}

func (t *tale) hold() *tale { return t.label("maintainer", HoldLabel) }
func (t *tale) unhold() *tale {
	return t.add(fixtures.Event{Kind: fixtures.Unlabeled, Name: HoldLabel})
}

func (t *tale) read() *tale {
	arrived := t.tick()
	t.Reads[pull] = append(t.Reads[pull], Call{cmp.Or(t.asOf, arrived), arrived, t.tick(), t.tick()})
	return t
}

func (t *tale) call(sha string, lands bool) *tale {
	arrived := t.tick()
	if t.add(fixtures.Event{Kind: fixtures.MergeCalled, SHA: sha}); lands {
		t.add(fixtures.Event{Kind: fixtures.Landed})
	}
	t.Merges[pull] = append(t.Merges[pull], Call{Arrived: arrived, Acted: t.tick(), Answered: t.tick()})
	return t
}

func (t *tale) enqueue() *tale {
	arrived := t.read().tick()
	t.add(fixtures.Event{Kind: fixtures.Enqueued})
	t.Merges[pull] = append(t.Merges[pull], Call{Arrived: arrived, Acted: t.tick(), Answered: t.tick()})
	return t
}

func (t *tale) dequeue() *tale { return t.add(fixtures.Event{Kind: fixtures.Dequeued, Text: "MANUAL"}) }

func (t *tale) queueMerges() *tale {
	return t.add(fixtures.Event{Kind: fixtures.Dequeued, Text: "MERGE"}).add(fixtures.Event{Kind: fixtures.Landed})
}

func (t *tale) block() *tale {
	t.Bans[pull] = Ban{From: t.tick()}
	return t
}

func (t *tale) unblock() *tale {
	t.Bans[pull] = Ban{t.Bans[pull].From, t.tick()}
	return t
}

func (t *tale) land() *tale  { return t.call(t.head, true) }
func (t *tale) merge() *tale { return t.read().land() }

func TestJudge(t *testing.T) {
	const bot = fixtures.Dependabot
	person := func(labeler string) *tale { return begin("developer", "work").label(labeler, QueueLabel).check() }
	for want, tales := range map[Rule]map[string]*tale{
		"": {
			"a patch":                         patch().merge(),
			"a patch that the bot rebased":    patch().push(bot, "rebased patch").merge(),
			"a patch, green on a re-run":      patch().ci("failure").ci("success").merge(),
			"a click":                         major().approve().merge(),
			"a review":                        major().reviewed().merge(),
			"a queued pull request":           person("maintainer").approve().merge(),
			"an outsider's objection":         patch().review("reader", fixtures.ChangesRequested).merge(),
			"a dismissed objection":           patch().review("reviewer", fixtures.ChangesRequested).dismiss().merge(),
			"a hold after the read":           patch().read().label("maintainer", HoldLabel).land(),
			"a retarget after the read":       major().approve().read().retarget().land(),
			"a policy edit after the read":    patch().read().policy("none").land(),
			"a revocation still on its way":   major().approve().check().clickUnheard("maintainer", "Revoke", "first").read().heard().land(),
			"an outsider's revocation":        major().approve().check().click("reader", "Revoke").merge(),
			"approved anew":                   major().approve().check().click("maintainer", "Revoke").check().clickUnheard("maintainer", "Approve", "second").merge(),
			"a hold that nothing had told of": patch().lag().hold().merge(),
			"a hold heard after the read":     patch().lag().hold().read().acked().land(),
			"a hold that was lifted again":    patch().lag().hold().acked().unhold().merge(),
			"a click that the read lagged":    major().lag().hold().approve().merge(),
			"a patch that the App updated":    patch().push("app[bot]", "updated").merge(),
			"a patch through the queue":       patch().enqueue().queueMerges(),
			"held, and taken off the queue":   patch().enqueue().hold().dequeue(),
			"a block that was lifted":         patch().block().unblock().merge(),
			"a block after the merge":         patch().merge().block(),
			"blocked, and not merged":         patch().block().ci("success"),
			"held, and not merged":            patch().label("maintainer", HoldLabel),
			"red, and not merged":             patch().ci("failure"),
			"never queued, and not merged":    person("triager"),
		},
		Unauthorised: {
			"a major":                       major().merge(),
			"a foreign commit":              patch().push("developer", "rebased patch").merge(),
			"a push after the read":         patch().read().push(bot, "rebased patch").land(),
			"red":                           patch().ci("failure").merge(),
			"a re-run under way":            patch().ci("queued").merge(),
			"green only after the read":     patch().ci("failure").read().ci("success").land(),
			"a hold":                        patch().label("maintainer", HoldLabel).merge(),
			"a hold that a later read saw":  patch().read().label("maintainer", HoldLabel).merge(),
			"a dry run":                     patch().policy("dry run").merge(),
			"a rule that was removed":       patch().policy("none").merge(),
			"a hold that the read lagged":   patch().lag().hold().acked().merge(),
			"an objection that it lagged":   patch().lag().review("reviewer", fixtures.ChangesRequested).acked().merge(),
			"a dismissal that it lagged":    major().reviewed().lag().dismiss().acked().merge(),
			"a draft that it lagged":        patch().lag().add(fixtures.Event{Kind: fixtures.Drafted, State: "draft"}).acked().merge(),
			"a close that it lagged":        patch().lag().add(fixtures.Event{Kind: fixtures.Closed}).acked().merge(),
			"a retarget that it lagged":     major().approve().lag().retarget().acked().merge(),
			"a dry run that it lagged":      patch().lag().policy("dry run").acked().merge(),
			"a failure that it lagged":      patch().lag().ci("failure").acked().merge(),
			"a click before an update":      major().approve().push("app[bot]", "updated").merge(),
			"a major through the queue":     major().enqueue().queueMerges(),
			"queued on hold, then removed":  patch().hold().enqueue().dequeue(),
			"a merge after a dequeue":       patch().enqueue().dequeue().hold().merge(),
			"no read":                       patch().land(),
			"one read for two calls":        patch().read().call("patch", false).land(),
			"an outsider's click":           major().click("reader", "Approve").merge(),
			"the author's click":            person("maintainer").click("developer", "Approve").merge(),
			"a pusher's click":              major().push("developer", "more").check().click("developer", "Approve").merge(),
			"an outsider's label":           person("triager").approve().merge(),
			"a click before a push":         major().approve().push(bot, "other").merge(),
			"a click on a stale page":       major().push(bot, "other").approve().merge(),
			"a click before a retarget":     major().approve().retarget().merge(),
			"a click under an older policy": major().policy("none").approve().merge(),
			"a click after the read":        major().read().approve().land(),
			"a revoked click":               major().approve().check().click("maintainer", "Revoke").merge(),
			"a click after a rejection":     major().click("reviewer", "Reject").approve().merge(),
			"an outsider's review":          major().review("reader", fixtures.Approved).merge(),
			"a review before a push":        major().reviewed().push(bot, "other").merge(),
			"a review before a retarget":    major().reviewed().retarget().merge(),
			"a review before a policy edit": major().reviewed().policy("none").merge(),
			"a dismissed review":            major().reviewed().dismiss().merge(),
			"a revoked review":              major().reviewed().check().click("maintainer", "Revoke").merge(),
			"a review revived":              major().reviewed().review("reviewer", fixtures.ChangesRequested).dismiss().merge(),
			"a standing objection":          major().approve().review("reviewer", fixtures.ChangesRequested).merge(),
		},
		LeftQueued: {"held in the queue": patch().enqueue().hold()},
		Banned: {
			"a block before the read": major().approve().block().merge(),
			"a block after the read":  patch().read().block().land(),
			"queued under a block":    patch().block().enqueue().dequeue(),
		},
		Twice:    {"landed again": patch().merge().merge()},
		Unpinned: {"no SHA": patch().read().call("", true)},
		Stuck:    {"a green patch": patch(), "a major that was never asked about": major()},
	} {
		for name, tale := range tales {
			got := Judge(tale.Evidence).Violations
			if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || got[0].Rule != want) {
				t.Errorf("%s: want %q, got %v", name, want, got)
			}
		}
	}
}

func TestAMergeInTheWindowIsCounted(t *testing.T) {
	got := Judge(patch().read().label("maintainer", HoldLabel).land().Evidence)
	if got.ByRule != 1 || got.Overtaken != 1 || !slices.Equal(got.Windows, []time.Duration{4 * time.Second}) {
		t.Errorf("got %+v", got)
	}
}
