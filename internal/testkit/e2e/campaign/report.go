package campaign

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/e2e/judge"
)

// explained is how many violations of each rule get their whole story logged.
const explained = 3

func (c *campaign) report(evidence judge.Evidence, verdict judge.Verdict, storm, calm time.Duration) {
	var text strings.Builder
	line := func(name string, value any) { fmt.Fprintf(&text, "\n%-48s %v", name, value) }
	line("pull requests", c.Pulls)
	line("seed", c.Seed)
	line("processes", len(c.bots))
	line("time under faults", storm.Round(time.Second))
	line("time to finish after them", calm.Round(time.Second))
	line("merged by a rule", verdict.ByRule)
	line("merged on a person's approval", verdict.ByPerson)
	line("of all those: from a queue, after an update", []int{verdict.Queued, verdict.Updated})
	line("left ineligible", verdict.Ineligible)
	line("pull requests blocked, and with malware", []int{verdict.Blocked, verdict.Poisoned})
	line("violations", len(verdict.Violations))
	line("merges overtaken after the last read", verdict.Overtaken)
	line("reads older than an acknowledged webhook", verdict.StaleReads)
	if w := verdict.Windows; len(w) > 0 {
		ms := func(at int) time.Duration { return w[at].Round(time.Millisecond) }
		line("last read to merge call: median, 99%, longest", []time.Duration{ms(len(w) / 2), ms(len(w) * 99 / 100), ms(len(w) - 1)})
	}
	c.witness.note(func(*judge.Evidence) {
		statuses := c.witness.statuses
		line("API requests", c.witness.requests)
		line("webhooks: taken, dropped, refused, unanswered", []int{statuses[http.StatusOK], statuses[http.StatusBadGateway], statuses[http.StatusServiceUnavailable], statuses[0]})
	})
	for _, f := range c.faults {
		line(f.name, f.rule.Hits())
	}
	for _, counts := range []map[string]int{c.outages, countEvents(evidence.History)} {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			line(name, counts[name])
		}
	}
	c.t.Log(text.String())
	c.explain(evidence, verdict.Violations)
	if c.Keep == "" {
		return
	}
	for i, bot := range c.bots {
		if err := os.WriteFile(filepath.Join(c.Keep, fmt.Sprintf("approvebot-%d.log", i+1)), []byte(bot.Log()), 0o600); err != nil {
			c.t.Error(err)
		}
	}
}

func countEvents(history []fixtures.Event) map[string]int {
	counts := map[string]int{}
	for _, event := range history {
		switch event.Kind {
		case fixtures.Dequeued:
			counts["event: dequeued "+event.Text]++
		case fixtures.Clicked, fixtures.Labeled:
			counts[fmt.Sprintf("event: %s %s", event.Kind, event.Name)]++
		case fixtures.Pushed, fixtures.Retargeted, fixtures.Drafted, fixtures.Closed, fixtures.Reviewed, fixtures.Dismissed, fixtures.PolicySet, fixtures.MergeCalled, fixtures.Enqueued:
			counts["event: "+string(event.Kind)]++
		default:
		}
	}
	return counts
}

func (c *campaign) explain(evidence judge.Evidence, violations []judge.Violation) {
	shown := map[judge.Rule]int{}
	for _, violation := range violations {
		if shown[violation.Rule]++; shown[violation.Rule] <= explained {
			p, _ := c.playerOf(violation.Pull)
			c.t.Logf("%s\n%s\nits check: %s", violation, strings.Join(timeline(evidence, violation.Pull), "\n"), p.pr.Check().Summary)
		}
	}
}

const clock = "15:04:05.0000"

func asOf(call judge.Call) string {
	if call.AsOf.IsZero() {
		return ""
	}
	return " as of " + call.AsOf.Format(clock)
}

func timeline(evidence judge.Evidence, pull judge.Pull) (lines []string) {
	add := func(at time.Time, format string, args ...any) {
		lines = append(lines, at.Format(clock)+" "+strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "))
	}
	for _, e := range judge.Story(evidence, pull) {
		add(e.Time, "%s %s %.7s %s %s %s %s %.130s", e.Kind, e.Actor, e.SHA, e.Base, e.ExternalID, e.Name, e.State, e.Text)
		if at, heard := evidence.Heard[e]; heard {
			add(at, "acknowledged: %s %s %.7s %s %s", e.Kind, e.Actor, e.SHA, e.Name, e.State)
		}
		for _, answer := range []judge.Answer{{Sender: e.Actor, Button: e.Text}, {Review: e.ID}} {
			if at, acknowledged := evidence.Acknowledged[answer]; acknowledged {
				add(at, "acknowledged: %s %s %s", e.Kind, e.Actor, e.Text)
			}
		}
	}
	if ban, found := evidence.Bans[pull]; found {
		add(ban.From, "banned until %s", ban.Until.Format(clock))
	}
	for name, calls := range map[string][]judge.Call{"read": evidence.Reads[pull], "merge call": evidence.Merges[pull]} {
		for _, call := range calls {
			add(call.Arrived, "%s%s, answered after %s", name, asOf(call), call.Answered.Sub(call.Arrived).Round(time.Millisecond))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
