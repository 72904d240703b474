package release

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
)

const day = 24 * time.Hour

var (
	now      = time.Date(2026, 4, 1, 12, 0, 0, 0, time.UTC)
	oldAxios = deps.New("npm", "axios", "1.14.0")
	axios    = deps.New("npm", "axios", "1.14.1")
	helper   = deps.New("npm", "helper", "4.2.1")
	flaw     = Advisory{ID: "GHSA-1", Aliases: []string{"CVE-1"}, Severity: "high"}
)

func ago(d time.Duration) time.Time { return now.Add(-d) }

// clean is a bump of axios that brings helper along. Both are old, and OSV has nothing on them.
func clean(edits ...func(*Case)) Case {
	known := Known{FirstSeen: ago(time.Hour), Published: ago(30 * day), AgeAsked: true, Checked: ago(time.Minute)}
	c := Case{
		Now: now, Repo: "acme/shop", Interval: 15 * time.Minute, Opened: ago(time.Hour),
		Policy:   policy.Releases{MinAge: policy.Duration(3 * day), Advisories: true},
		Incoming: deps.Incoming{Releases: []deps.Arrival{{Release: axios, Replaces: "1.14.0", Named: true}, {Release: helper}}},
		Facts:    Facts{Known: map[string]Known{Key(oldAxios): known, Key(axios): known, Key(helper): known}},
	}
	for _, edit := range edits {
		edit(&c)
	}
	return c
}

type edits = []func(*Case)

func fact(id ID, edit func(*Known)) func(*Case) {
	return func(c *Case) {
		known := c.Facts.Known[Key(id)]
		edit(&known)
		c.Facts.Known[Key(id)] = known
	}
}

func young(id ID) func(*Case) { return fact(id, func(k *Known) { k.Published = ago(time.Hour) }) }

func advised(id ID, a ...Advisory) func(*Case) { return fact(id, func(k *Known) { k.Advisories = a }) }

func unanswered(id ID) func(*Case) {
	return fact(id, func(k *Known) { k.Checked, k.Failed = ago(16*time.Minute), ago(time.Second) })
}

func fixedIn(version string) func(*Case) {
	return advised(oldAxios, Advisory{ID: "GHSA-2", Fixed: []string{version}})
}

func blocked(id ID) func(*Case) {
	return func(c *Case) {
		c.Facts.Blocks = append(c.Facts.Blocks, Block{ID: id, By: "ann", Why: "a secret reason"})
	}
}

func noKeys(c *Case) { c.Policy = policy.Releases{} }

func trusting(c *Case) { c.Policy.Trusted = []string{"help*"} }

func unreadLock(c *Case) {
	c.Incoming.Unread = []deps.Unread{{Ecosystem: "bun", Path: "bun.lockb", Why: "it is binary"}}
}

func canaries(peers ...Peer) func(*Case) {
	return func(c *Case) {
		c.Policy.Waves = []policy.Wave{{Repositories: []string{"acme/canary-*"}, Soak: policy.Duration(day)}}
		c.Facts.Peers = map[string][]Peer{Key(axios): append(peers, Peer{RepoID: 9, Repo: "acme/other", State: Open, Since: ago(30 * day)})}
	}
}

func canary(state State, since time.Duration) Peer {
	return Peer{RepoID: 1, Repo: "acme/canary-1", Number: 5, State: state, Since: ago(since)}
}

func merged(base Base) Peer {
	peer := canary(Merged, 3*day)
	peer.MergedAt, peer.Base = ago(2*day), base
	return peer
}

var soaked = Base{GreenSince: ago(2 * day), Checked: now}

// gist says what comes of a judgement for an approval that showed these things.
func gist(j Judgement, shown []string) string {
	if i := slices.IndexFunc(j.Objections, func(o Objection) bool { return o.Deny }); i >= 0 {
		return "deny " + string(j.Objections[i].Code)
	}
	if j.Unshown(shown) != "" {
		return "person " + string(j.Objections[0].Code)
	}
	if hold := j.Wait(shown); hold != nil {
		return "wait " + string(hold.Code)
	}
	return "go"
}

func TestEachFactLeadsToItsOutcome(t *testing.T) {
	private := func(c *Case) { c.Incoming.Releases[1].OtherHost = true }
	for name, c := range map[string]struct {
		edits edits
		want  string
	}{
		"old and clean":                            {nil, "go"},
		"a young named release":                    {edits{young(axios)}, "wait release_young"},
		"a young transitive release":               {edits{young(helper)}, "wait release_young"},
		"an unknown age counts from first sight":   {edits{fact(helper, func(k *Known) { k.Published = time.Time{} })}, "wait release_young"},
		"first seen long ago":                      {edits{fact(helper, func(k *Known) { k.Published, k.FirstSeen = time.Time{}, ago(3*day) })}, "go"},
		"never seen":                               {edits{func(c *Case) { c.Facts.Known = nil }}, "wait release_lookup"},
		"a private package is not its public twin": {edits{private}, "wait release_young"},
		"kept young for three times min_age":       {edits{young(helper), func(c *Case) { c.Opened = ago(9 * day) }}, "person release_stays_young"},
		"long open, with the age not yet asked":    {edits{func(c *Case) { c.Opened, c.Facts.Known = ago(9*day), nil }}, "wait release_lookup"},
		"a trusted name has no age or advisories":  {edits{young(helper), unanswered(helper), trusting}, "go"},
		"a trusted name moves to the public host":  {edits{trusting, func(c *Case) { c.Incoming.Releases[1].MovedToDefaultHost = true }}, "person release_rehosted"},

		"malware":                               {edits{advised(helper, Advisory{ID: "MAL-1", Malware: true})}, "deny malware"},
		"malware, by an old answer":             {edits{advised(helper, Advisory{ID: "MAL-1", Malware: true}), unanswered(helper)}, "deny malware"},
		"a new vulnerability":                   {edits{advised(axios, flaw)}, "person vulnerability"},
		"a vulnerability of a new package":      {edits{advised(helper, flaw)}, "person vulnerability"},
		"a vulnerability that was there":        {edits{advised(axios, flaw), advised(oldAxios, Advisory{ID: "CVE-1"})}, "go"},
		"no recent answer":                      {edits{unanswered(helper)}, "wait advisories_unavailable"},
		"no recent answer on the old version":   {edits{unanswered(oldAxios)}, "wait advisories_unavailable"},
		"a failure after an answer that counts": {edits{fact(helper, func(k *Known) { k.Failed = now })}, "go"},

		"the fix skips its age and the waves":  {edits{young(axios), canaries(canary(Open, 0)), fixedIn("1.14.1")}, "go"},
		"a version after the fix does not":     {edits{young(axios), fixedIn("1.14.0-1")}, "wait release_young"},
		"nor does what comes with the fix":     {edits{young(helper), fixedIn("1.14.1")}, "wait release_young"},
		"nor a fix that is still affected":     {edits{young(axios), fixedIn("1.14.1"), advised(axios, Advisory{ID: "GHSA-2"})}, "wait release_young"},
		"a block needs no key":                 {edits{noKeys, blocked(helper)}, "deny release_blocked"},
		"a block binds a trusted name":         {edits{trusting, blocked(helper)}, "deny release_blocked"},
		"a block on every version":             {edits{blocked(ID{Ecosystem: "bun", Name: "Helper"})}, "deny release_blocked"},
		"a block binds a swap of no ecosystem": {edits{blocked(helper), func(c *Case) { c.Incoming.Releases[1].Ecosystem = "" }}, "deny release_blocked"},
		"a block on the version that leaves":   {edits{blocked(oldAxios)}, "go"},
		"a block in another ecosystem":         {edits{blocked(deps.New("pip", "helper", "4.2.1"))}, "go"},
		"an unread lock file and a block":      {edits{noKeys, unreadLock, blocked(oldAxios)}, "wait releases_unknown"},
		"an unread lock file and no block":     {edits{noKeys, unreadLock, blocked(deps.New("pip", "x", "1"))}, "go"},
		"an unread lock file is never clean":   {edits{unreadLock}, "person releases_unknown"},
		"a recall's revert":                    {edits{noKeys, func(c *Case) { c.Facts.Recall = &axios }}, "person recall"},

		"the first wave waits for nobody":       {edits{canaries(canary(Open, 0)), func(c *Case) { c.Repo = "acme/canary-2" }}, "go"},
		"no canary yet":                         {edits{canaries()}, "wait wave_wait"},
		"no canary for a whole soak":            {edits{canaries(), fact(axios, func(k *Known) { k.FirstSeen = ago(day) })}, "go"},
		"an open canary":                        {edits{canaries(canary(Open, 6*day))}, "wait wave_wait"},
		"a canary that was closed":              {edits{canaries(canary(Closed, day))}, "wait wave_wait"},
		"a canary open for seven days":          {edits{canaries(canary(Open, 7*day))}, "person wave_failed"},
		"a base that was never read":            {edits{canaries(merged(Base{}))}, "wait wave_wait"},
		"a base that still soaks":               {edits{canaries(merged(Base{GreenSince: ago(time.Hour), Checked: now}))}, "wait wave_wait"},
		"a base not read since the soak ended":  {edits{canaries(merged(Base{GreenSince: ago(day), Checked: ago(time.Second)}))}, "wait wave_wait"},
		"a base read long ago":                  {edits{canaries(merged(Base{GreenSince: ago(2 * day), Checked: ago(time.Hour)}))}, "wait wave_wait"},
		"a soaked base":                         {edits{canaries(merged(soaked))}, "go"},
		"one of two canaries has soaked":        {edits{canaries(merged(soaked), Peer{RepoID: 2, Repo: "acme/canary-2", State: Open, Since: now})}, "wait wave_wait"},
		"a closed canary that was replaced":     {edits{canaries(canary(Closed, 8*day), merged(soaked))}, "go"},
		"red during the soak, and mended":       {edits{canaries(merged(Base{GreenSince: ago(2 * day), FirstRed: ago(40 * time.Hour), Checked: now}))}, "person wave_failed"},
		"red after the soak, and mended":        {edits{canaries(merged(Base{GreenSince: ago(2 * day), FirstRed: ago(time.Hour), Checked: now}))}, "go"},
		"red now":                               {edits{canaries(merged(Base{GreenSince: ago(2 * day), FirstRed: now, Red: true, Checked: now}))}, "person wave_failed"},
		"a revert":                              {edits{canaries(merged(soaked)), func(c *Case) { c.Facts.Peers[Key(axios)][0].Reverted = true }}, "person wave_failed"},
		"waves skip what the bot does not name": {edits{canaries(canary(Open, 0)), func(c *Case) { c.Incoming.Releases[0].Named = false }}, "go"},
	} {
		if got := gist(Judge(clean(c.edits...)), nil); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestAnApprovalWaivesOnlyWhatItShowed(t *testing.T) {
	withoutHelper := func(c *Case) { c.Incoming.Releases = c.Incoming.Releases[:1] }
	for name, c := range map[string]struct {
		then, now edits
		want      string
	}{
		"an age":                         {edits{young(axios)}, edits{young(axios)}, "go"},
		"a vulnerability":                {edits{advised(axios, flaw)}, edits{advised(axios, flaw)}, "go"},
		"an outage":                      {nil, edits{unanswered(axios)}, "go"},
		"a failed wave":                  {edits{canaries(canary(Open, 8*day))}, edits{canaries(canary(Open, 8*day))}, "go"},
		"the age of an added release":    {edits{withoutHelper, young(axios)}, edits{young(axios), young(helper)}, "wait release_young"},
		"an outage for an added release": {edits{withoutHelper}, edits{unanswered(helper)}, "wait advisories_unavailable"},
		"a vulnerability found since":    {edits{advised(axios, flaw)}, edits{advised(axios, flaw, Advisory{ID: "GHSA-9"})}, "person vulnerability"},
		"a wave that has yet to merge":   {edits{canaries(canary(Open, 0))}, edits{canaries(canary(Open, 0))}, "wait wave_wait"},
		"a block":                        {edits{blocked(axios)}, edits{blocked(axios)}, "deny release_blocked"},
		"a lock file that may hide one":  {edits{unreadLock, blocked(oldAxios)}, edits{unreadLock, blocked(oldAxios)}, "wait releases_unknown"},
	} {
		if got := gist(Judge(clean(c.now...)), Judge(clean(c.then...)).Shows); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestAPersonIsToldWhatAnApprovalWaives(t *testing.T) {
	note := Judge(clean(young(helper), unanswered(axios))).Note
	for _, want := range []string{"OSV has given no recent answer about npm:axios@1.14.1", "npm:helper@4.2.1 (was published at 2026-04-01 11:00 UTC)"} {
		if !strings.Contains(note, want) {
			t.Errorf("%q lacks %q", note, want)
		}
	}
}

func TestAWaitForAgeEndsWithTheYoungestRelease(t *testing.T) {
	hold := Judge(clean(young(axios), fact(helper, func(k *Known) { k.Published = ago(time.Minute) }))).Wait(nil)
	if want := ago(time.Minute).Add(3 * day); !hold.Until.Equal(want) || !strings.Contains(hold.Text, "npm:helper@4.2.1") {
		t.Errorf("%+v, want helper until %s", hold, want)
	}
}

func TestOneFixDoesNotMakeAGroupASecurityFix(t *testing.T) {
	if !Judge(clean(fixedIn("1.14.1"))).SecurityFix {
		t.Error("the fix alone is no security fix")
	}
	if Judge(clean(fixedIn("1.14.1"), func(c *Case) { c.Incoming.Releases[1].Named = true })).SecurityFix {
		t.Error("a group with one fix is a security fix")
	}
}

func TestACheckNamesNeitherWhoBlockedNorOtherRepositories(t *testing.T) {
	for _, o := range Judge(clean(blocked(helper), canaries(canary(Open, 8*day)))).Objections {
		for _, hidden := range []string{"ann", "secret", "canary-1"} {
			if strings.Contains(o.Message, hidden) {
				t.Errorf("%q gives away %q", o.Message, hidden)
			}
		}
	}
}

func TestASoakCountsFromTheEndOfTheBasesCI(t *testing.T) {
	ci := func(state checks.State, ended time.Time) checks.Judgement {
		return checks.Judgement{State: state, Counted: []checks.Result{{EndedAt: ended}}}
	}
	got := Base{}.After([]checks.Judgement{ci(checks.Absent, now), ci(checks.Green, ago(day)), ci(checks.Red, time.Time{}), ci(checks.Pending, now)}, ago(2*day), now)
	if want := (Base{Checked: now, GreenSince: ago(day - time.Second), FirstRed: now, Red: true}); got != want {
		t.Errorf("%+v, want %+v", got, want)
	}
}

func TestARevertIsKnownByGitsAndGitHubsWords(t *testing.T) {
	sha := strings.Repeat("ab", 20)
	commits, pulls := Reverts("acme/shop", "Revert it\n\nThis reverts commit "+sha+".\nReverts Acme/Shop#12\nReverts acme/other#13")
	if !slices.Equal(commits, []string{sha}) || !slices.Equal(pulls, []int{12}) {
		t.Error(commits, pulls)
	}
}

func TestAReleaseIsReadAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		" NPM:lodash@v4.17.21\n": "npm:lodash@4.17.21", "npm:@acme/ui": "npm:@acme/ui", "npm:@acme/ui@1.0.0-rc.1": "npm:@acme/ui@1.0.0-rc.1",
		"gomod:golang.org/x/net@0.1.0": "gomod:golang.org/x/net@v0.1.0", "pip:Zope.Interface@6": "pip:zope-interface@6",
		"maven:org.slf4j:slf4j-api@2.0.1.Final": "maven:org.slf4j:slf4j-api@2.0.1.Final", "docker:host.example:5000/app@sha256:ab12": "docker:host.example:5000/app@sha256:ab12",
	} {
		if id, err := Parse(typed); err != nil || id.String() != want {
			t.Errorf("%q: %s, %v, want %s", typed, id, err, want)
		}
	}
}

func TestAMistypedReleaseGetsTheRightForm(t *testing.T) {
	for typed, want := range map[string]string{
		"lodash@4.17.21": "names no ecosystem", "": "names no ecosystem", "npm:": "not one package's name", "npm:lodash@": "no version after",
		"npn:lodash": `did you mean "npm"`, "pypi:ctx": "is called pip", "pkg:npm/lodash@1.0.0": "is no ecosystem",
		"npm:lodash:4.17.21": "not one package's name", "pip:ctx==0.2": "not one package's name", "maven:a:b:1.0": "not one package's name", "npm:@acme/*": "not one package's name",
		"npm:lodash@^4.17.21": "not one exact version", "npm:lodash@4.17": "not one exact version", "npm:lodash@latest": "not one exact version", "pip:ctx@0.x": "not one exact version",
	} {
		_, err := Parse(typed)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "like npm:lodash@4.17.21. reason="+string(reason.InvalidRequest)) {
			t.Errorf("%q: %v, want %q and the form", typed, err, want)
		}
	}
}

func TestThePackageReachesNoDatabaseOrNetwork(t *testing.T) {
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, impure := range []string{"database/sql", "net/http"} {
		if slices.Contains(strings.Fields(string(imports)), impure) {
			t.Errorf("it imports %s", impure)
		}
	}
}
