package checks_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/approvebot/approvebot/checks"
)

const (
	ownApp = iota + 1
	actions
	otherApp
)

type (
	results = []checks.Result
	rules   = checks.Rules
)

// job is a run of the workflow "CI". A higher id is a later attempt.
func job(id int64, name, conclusion string, changes ...func(*checks.Result)) checks.Result {
	r := checks.Result{ID: id, App: actions, Suite: 1, Workflow: "CI", Name: name, Outcome: checks.OutcomeOf(conclusion), Cancelled: conclusion == "cancelled"}
	for _, change := range changes {
		change(&r)
	}
	return r
}

func in(suite int64, workflow string) func(*checks.Result) {
	return func(r *checks.Result) { r.Suite, r.Workflow = suite, workflow }
}

func by(app int64) func(*checks.Result) {
	return func(r *checks.Result) { r.App, r.Suite, r.Workflow = app, 100+app, "" }
}

func moreToCome(r *checks.Result) { r.SuiteRunning = true }

func inFailedSuite(r *checks.Result) { r.SuiteFailed = true }

// ran gives a run its start and end, in seconds.
func ran(from, to int64) func(*checks.Result) {
	return func(r *checks.Result) { r.StartedAt, r.EndedAt = time.Unix(from, 0), time.Unix(to, 0) }
}

func status(name, state string) checks.Result {
	return checks.Result{Name: name, Outcome: checks.OutcomeOf(state)}
}

func requiring(name string) rules { return rules{Required: []checks.Requirement{{Name: name}}} }

func TestJudgeInAnyOrder(t *testing.T) {
	passed, failed := job(1, "test", "success"), job(1, "test", "failure")
	var many results
	for i := range int64(149) {
		many = append(many, job(i+1, fmt.Sprint("shard ", i), "success"))
	}
	for name, c := range map[string]struct {
		results, seenFailing results
		rules                rules
		want                 checks.State
		names                []string
	}{
		"one success":                 {results: results{passed}, want: checks.Green},
		"a commit status is CI":       {results: results{status("jenkins", "success")}, want: checks.Green},
		"a status in error":           {results: results{passed, status("jenkins", "error")}, want: checks.Red, names: []string{"jenkins"}},
		"one still runs":              {results: results{passed, job(2, "lint", "")}, want: checks.Pending, names: []string{"lint"}},
		"red while another runs":      {results: results{failed, job(2, "lint", "")}, want: checks.Red, names: []string{"test"}},
		"a suite has jobs to come":    {results: results{job(1, "build", "success", moreToCome)}, want: checks.Pending},
		"one failure among 150":       {results: append(many, job(150, "last", "failure")), want: checks.Red, names: []string{"last"}},
		"no checks":                   {want: checks.Absent},
		"no checks, and that is fine": {rules: rules{AllowNone: true}, want: checks.Green},
		"which excuses no failure":    {results: results{failed}, rules: rules{AllowNone: true}, want: checks.Red},
		"nor a required check":        {rules: rules{AllowNone: true, Required: requiring("test").Required}, want: checks.Pending},

		"only the bots' own":                  {results: results{status("renovate/stability-days", "success"), job(1, checks.Name, "success", by(ownApp))}, want: checks.Absent},
		"Renovate finds it too young":         {results: results{passed, status("renovate/stability-days", "pending")}, want: checks.Pending, names: []string{"renovate/stability-days"}},
		"Renovate's lock file failed":         {results: results{passed, status("renovate/artifacts", "failure")}, want: checks.Red, names: []string{"renovate/artifacts"}},
		"its own check does not hold it":      {results: results{passed, job(2, checks.Name, "action_required", by(ownApp), moreToCome)}, want: checks.Green},
		"nor when that is required":           {results: results{passed}, rules: requiring(checks.Name), want: checks.Green},
		"another app's check of that name":    {results: results{passed, job(2, checks.Name, "failure", by(otherApp))}, want: checks.Red},
		"a required status of Renovate waits": {results: results{passed, status("renovate/stability-days", "pending")}, rules: requiring("renovate/stability-days"), want: checks.Pending},

		"an optional failure skips the gate": {results: results{job(1, "build", "failure"), job(2, "gate", "skipped")}, rules: requiring("gate"), want: checks.Red, names: []string{"build"}},
		"all skipped or neutral":             {results: results{job(1, "build", "skipped"), job(2, "gate", "neutral")}, rules: requiring("gate"), want: checks.Absent},
		"one skipped beside a success":       {results: results{passed, job(2, "docs", "skipped")}, rules: requiring("docs"), want: checks.Green},
		"a required check is missing":        {results: results{passed}, rules: requiring("e2e"), want: checks.Pending, names: []string{"e2e"}},
		"or comes from the wrong app":        {results: results{passed}, rules: rules{Required: []checks.Requirement{{Name: "test", App: otherApp}}}, want: checks.Pending},

		"one name in two workflows":     {results: results{failed, job(2, "test", "success", in(2, "Nightly"))}, want: checks.Red, names: []string{"test"}},
		"one name in two apps":          {results: results{failed, job(2, "test", "success", by(otherApp))}, want: checks.Red},
		"one name in two bare suites":   {results: results{job(1, "test", "failure", in(1, "")), job(2, "test", "success", in(2, ""))}, want: checks.Red},
		"one name as a run and status":  {results: results{status("test", "failure"), passed}, want: checks.Red},
		"a newer attempt passes":        {results: results{failed, job(2, "test", "success")}, seenFailing: results{failed}, want: checks.Green},
		"in a new run of its workflow":  {results: results{job(1, "test", "cancelled"), job(2, "test", "success", in(2, "CI"))}, want: checks.Green},
		"a newer attempt fails":         {results: results{passed, job(2, "test", "failure")}, want: checks.Red},
		"a newer attempt runs":          {results: results{failed, job(2, "test", "")}, want: checks.Pending},
		"a failure vanishes to re-run":  {results: results{job(2, "lint", "success")}, seenFailing: results{failed}, want: checks.Pending, names: []string{"test"}},
		"and an older success shows":    {results: results{passed}, seenFailing: results{job(2, "test", "failure")}, want: checks.Pending},
		"and another workflow's passes": {results: results{job(2, "test", "success", in(2, "Nightly"))}, seenFailing: results{failed}, want: checks.Pending},

		"a skipped run hides no failure":   {results: results{failed, job(2, "test", "skipped", in(2, "CI")), job(3, "lint", "success")}, want: checks.Red, names: []string{"test"}},
		"nor a run that goes on":           {results: results{job(1, "test", ""), job(2, "test", "skipped", in(2, "CI")), job(3, "lint", "success")}, want: checks.Pending},
		"nor one that vanished":            {results: results{job(2, "test", "skipped", in(2, "CI")), job(3, "lint", "success")}, seenFailing: results{failed}, want: checks.Pending},
		"nor a success":                    {results: results{passed, job(2, "test", "skipped", in(2, "CI"))}, want: checks.Green},
		"two jobs of one name":             {results: results{job(1, "test", "failure", ran(0, 9), inFailedSuite), job(2, "test", "success", ran(1, 5), inFailedSuite)}, want: checks.Red},
		"whose failed one is run again":    {results: results{job(1, "test", "failure", ran(0, 9)), job(2, "test", "success", ran(1, 5)), job(3, "test", "success", ran(20, 25))}, want: checks.Green},
		"an attempt beside an ignored one": {results: results{job(1, "test", "failure", ran(0, 9), inFailedSuite), job(2, "test", "success", ran(9, 15), inFailedSuite), job(3, "flaky", "failure")}, rules: rules{Ignore: []string{"flaky"}}, want: checks.Green},

		"cancelled before the matrix had names": {results: results{job(1, "test (${{ matrix.os }})", "cancelled"), job(2, "test (linux)", "success", in(2, "CI"))}, want: checks.Green},
		"or before a workflow was called":       {results: results{job(1, "ci", "cancelled"), job(2, "ci / test", "success", in(2, "CI"))}, want: checks.Green},
		"but not if the later run skips it":     {results: results{job(1, "test", "cancelled"), job(2, "changes", "success", in(2, "CI")), job(3, "test", "skipped", in(2, "CI"))}, want: checks.Red},
		"whatever its name begins with":         {results: results{job(1, "${{ matrix.os }}", "cancelled"), job(2, "changes", "success", in(2, "CI")), job(3, "${{ matrix.os }}", "skipped", in(2, "CI"))}, want: checks.Red},
		"or skips all its jobs":                 {results: results{job(1, "test", "cancelled"), job(2, "test", "skipped", in(2, "CI")), job(3, "lint", "success", in(3, "Lint"))}, want: checks.Red},
		"which excuses no other job":            {results: results{job(1, "test", "cancelled"), job(2, "lint", "success", in(2, "CI"))}, want: checks.Red},
		"and no real failure":                   {results: results{failed, job(2, "test (linux)", "success", in(2, "CI"))}, want: checks.Red},
		"and needs the same workflow":           {results: results{job(1, "test", "cancelled"), job(2, "test (linux)", "success", in(2, "Nightly"))}, want: checks.Red},
		"and a known one":                       {results: results{job(1, "test", "cancelled", in(1, "")), job(2, "test (linux)", "success", in(2, ""))}, want: checks.Red},
		"and a later run of it":                 {results: results{job(1, "test (linux)", "success"), job(2, "test", "cancelled", in(2, "CI"))}, want: checks.Red},
		"not the same run":                      {results: results{job(1, "test", "cancelled"), job(2, "test (linux)", "success")}, want: checks.Red},
		"and a job that was not skipped":        {results: results{job(1, "ci", "cancelled"), job(2, "ci / test", "skipped", in(2, "CI")), job(3, "lint", "success", in(3, "Lint"))}, want: checks.Red},

		"an unnamed app is CI":            {results: results{job(1, "build", "success", by(0))}, want: checks.Green},
		"unless it may be the App itself": {results: results{job(1, checks.Name, "success", by(0))}, want: checks.Absent},
		"it is not taken for a bound app": {results: results{job(1, "build", "success", by(0))}, rules: rules{Required: []checks.Requirement{{Name: "build", App: otherApp}}}, want: checks.Pending},

		"an ignored failure":          {results: results{passed, job(2, "codecov/patch", "failure")}, rules: rules{Ignore: []string{"codecov/*"}}, want: checks.Green},
		"ignored by a name with [ ]":  {results: results{passed, job(2, "e2e [flaky]", "")}, rules: rules{Ignore: []string{"e2e [flaky]"}}, want: checks.Green},
		"an ignored success is no CI": {results: results{passed}, rules: rules{Ignore: []string{"test"}}, want: checks.Absent},
		"required beats ignored":      {results: results{failed, job(2, "lint", "success")}, rules: rules{Ignore: []string{"test"}, Required: requiring("test").Required}, want: checks.Red},
		"a scanner succeeds":          {results: results{passed, job(2, "CodeQL", "success")}, rules: rules{Scanners: []string{"CodeQL"}}, want: checks.Green},
		"a scanner is missing":        {results: results{passed}, rules: rules{Scanners: []string{"CodeQL"}}, want: checks.Pending, names: []string{"CodeQL"}},
		"a scanner is skipped":        {results: results{passed, job(2, "CodeQL", "skipped")}, rules: rules{Scanners: []string{"CodeQL"}, Ignore: []string{"Code*"}}, want: checks.Red},
	} {
		t.Run(name, func(t *testing.T) {
			c.rules.OwnApp = ownApp
			shuffled, random := slices.Clone(c.results), rand.New(rand.NewPCG(1, 2))
			for range 24 {
				before := slices.Clone(shuffled)
				got := checks.Judge(shuffled, c.seenFailing, c.rules)
				if got.State != c.want || c.names != nil && !slices.Equal(got.Names, c.names) {
					t.Fatalf("got %s %q, want %s %q, for %+v", got.State, got.Names, c.want, c.names, shuffled)
				}
				if !slices.Equal(before, shuffled) {
					t.Fatal("Judge changed its argument")
				}
				random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
			}
		})
	}
}

func TestOnlySuccessPassesAndAnUnknownWordFails(t *testing.T) {
	for want, words := range map[checks.Outcome][]string{
		checks.Passed:  {"success", "SUCCESS"},
		checks.Skipped: {"neutral", "SKIPPED"},
		checks.Running: {"", "pending", "EXPECTED"},
		checks.Failed:  {"failure", "ERROR", "cancelled", "timed_out", "action_required", "STALE", "STARTUP_FAILURE", "a_word_of_next_year"},
	} {
		for _, word := range words {
			if got := checks.OutcomeOf(word); got != want {
				t.Errorf("%q is %s, want %s", word, got, want)
			}
		}
	}
}
