package sources

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/git-pkgs/purl"

	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/release"
)

var (
	left  = deps.New("npm", "@acme/left", "1.0.0")
	right = deps.New("npm", "right", "2.0.0")
)

func npm(id release.ID) upstream.Release { return upstream.NPM(id.Name, id.Version) }

func start(t *testing.T) (*upstream.Upstream, *Client) {
	u := upstream.New()
	t.Cleanup(u.Close)
	return u, New(u.OSV.URL, u.DepsDev.URL)
}

func ids(a Answer) (all []string) {
	for _, advisory := range a.Advisories {
		all = append(all, advisory.ID)
	}
	return all
}

func TestEachEcosystemIsAskedAboutUnderTheServicesOwnNames(t *testing.T) {
	u, c := start(t)
	at := time.Date(2026, 3, 31, 0, 21, 0, 0, time.UTC)
	for id, there := range map[release.ID]upstream.Release{
		deps.New("bun", "@acme/left", "1.0.0"):        upstream.NPM("@acme/left", "1.0.0"),
		deps.New("gomod", "example.com/A/b", "1.2.3"): {Ecosystem: "Go", Name: "example.com/A/b", Version: "v1.2.3"},
		deps.New("uv", "Zope.Interface", "6.0"):       {Ecosystem: "PyPI", Name: "zope-interface", Version: "6.0"},
		deps.New("gradle", "org.a:b", "1.0"):          {Ecosystem: "Maven", Name: "org.a:b", Version: "1.0"},
		deps.New("cargo", "wasi", "0.1.0+wasi-1"):     {Ecosystem: purl.EcosystemToOSV("cargo"), Name: "wasi", Version: "0.1.0+wasi-1"},
		deps.New("bundler", "rack", "3.0.0"):          {Ecosystem: "RubyGems", Name: "rack", Version: "3.0.0"},
		deps.New("nuget", "Polly", "8.0.0"):           {Ecosystem: "NuGet", Name: "Polly", Version: "8.0.0"},
	} {
		u.Publish(there, at)
		u.Advise(upstream.Advisory{ID: "GHSA-" + id.Ecosystem, Affects: there, Fixed: "9.0.0"})
		if got, err := c.Published(t.Context(), id); err != nil || !got.Equal(at) {
			t.Errorf("%s was published at %s, %v", id, got, err)
		}
		if a := c.Advisories(t.Context(), []Question{{ID: id}})[0]; a.Err != nil || len(a.Advisories) != 1 || !slices.Equal(a.Advisories[0].Fixed, []string{"9.0.0"}) {
			t.Errorf("%s: %+v", id, a)
		}
	}
	for _, r := range append(u.OSV.Requests(), u.DepsDev.Requests()...) {
		if r.Header.Get("Authorization")+r.Header.Get("Cookie") != "" || strings.Contains(r.Path, "@") {
			t.Errorf("%s has a credential, or is not percent-encoded", r.Path)
		}
	}
}

func TestAnAgeThatDepsDevLacksIsUnknownAndNeverOld(t *testing.T) {
	u, c := start(t)
	u.Publish(npm(left), time.Time{})
	u.Publish(npm(right), time.Unix(0, 0))
	for _, id := range []release.ID{left, right, deps.New("npm", "missing", "1.0.0")} {
		if at, err := c.Published(t.Context(), id); err != nil || !at.IsZero() {
			t.Errorf("%s: %s, %v", id, at, err)
		}
	}
}

func TestEveryPageIsReadAndEachRecordFetchedOnce(t *testing.T) {
	u, c := start(t)
	u.PageSize(2)
	for i := range 5 {
		u.Advise(upstream.Advisory{ID: fmt.Sprint("GHSA-", i), Affects: npm(left), Also: []string{"1.0.1"}})
	}
	questions := []Question{{ID: right}, {ID: left}, {ID: deps.New("npm", left.Name, "1.0.1")}}
	answers := c.Advisories(t.Context(), questions)
	for i, want := range []int{0, 5, 5} {
		if questions[i].Known = answers[i].Advisories; answers[i].Err != nil || len(answers[i].Advisories) != want {
			t.Errorf("%s: %+v", questions[i].ID, answers[i])
		}
	}
	u.Advise(upstream.Advisory{ID: "GHSA-0", Affects: npm(left), Withdrawn: true})
	if got := ids(c.Advisories(t.Context(), questions)[1]); len(got) != 4 || slices.Contains(got, "GHSA-0") {
		t.Errorf("after a withdrawal: %s", got)
	}
	if got, want := len(u.OSV.Requests()), 3+5+3+1; got != want {
		t.Errorf("%d requests, want %d: three pages twice, five records, and the one that changed", got, want)
	}
}

func TestMalwareIsKnownByItsIdAnAliasOrItsWeakness(t *testing.T) {
	u, c := start(t)
	u.Advise(upstream.Advisory{ID: "GHSA-1", Affects: npm(left), Aliases: []string{"MAL-2026-1"}})
	u.Advise(upstream.Advisory{ID: "GHSA-2", Affects: npm(left), CWEs: []string{"CWE-506"}})
	u.Advise(upstream.Advisory{ID: "GHSA-3", Affects: npm(left), CWEs: []string{"CWE-79"}, Severity: "HIGH", Summary: "two\nlines\x1b[2J" + strings.Repeat("x", 1000)})
	u.Advise(upstream.Advisory{ID: "MAL-2026-4", Affects: npm(left)})
	got := c.Advisories(t.Context(), []Question{{ID: left}})[0].Advisories
	for i, want := range []bool{true, true, false, true} {
		if got[i].Malware != want {
			t.Errorf("%s: malware is %t", got[i].ID, got[i].Malware)
		}
	}
	if a := got[2]; a.Severity != "high" || len(a.Summary) > maxSummary || strings.ContainsAny(a.Summary, "\n\x1b") {
		t.Errorf("%+v is not plain, short text", a)
	}
}

func TestABadAnswerIsNoAnswerAndLosesNothingKnown(t *testing.T) {
	u, c := start(t)
	known := []release.Advisory{{ID: "MAL-1", Malware: true}}
	for name, fault := range map[string]upstream.Fault{
		"429": {Status: 429}, "500": {Status: 500}, "a page": {Body: "<html>"}, "no end": {Body: strings.Repeat(" ", 1<<16), Endless: true}, "a hang": {Hang: true},
		"a wrong type":    {Body: `{"results": [{"vulns": 1}], "publishedAt": "yesterday"}`},
		"no results":      {Path: "querybatch", Body: `{}`},
		"too many":        {Path: "querybatch", Body: `{"results": [{}, {}]}`},
		"null":            {Path: "querybatch", Body: `{"results": [null]}`},
		"a path as an id": {Path: "querybatch", Body: `{"results": [{"vulns": [{"id": "../x"}]}]}`},
		"endless pages":   {Path: "querybatch", Body: `{"results": [{"next_page_token": "again"}]}`},
	} {
		u.OSV.Break(fault)
		u.DepsDev.Break(fault)
		ctx, cancel := context.WithCancel(t.Context())
		if fault.Hang {
			time.AfterFunc(50*time.Millisecond, cancel)
		}
		if a := c.Advisories(ctx, []Question{{left, known}})[0]; a.Err == nil || !slices.Equal(ids(a), []string{"MAL-1"}) {
			t.Errorf("OSV, %s: %+v", name, a)
		}
		if at, err := c.Published(ctx, left); !at.IsZero() || err == nil && fault.Path == "" {
			t.Errorf("deps.dev, %s: %s, %v", name, at, err)
		}
		cancel()
	}
}

func TestOneBadRecordOrQueryFailsOnlyItsOwnRelease(t *testing.T) {
	u, c := start(t)
	u.Advise(upstream.Advisory{ID: "MAL-1", Affects: npm(left)})
	u.OSV.Break(upstream.Fault{Path: "MAL-1", Body: "{}"})
	answers := c.Advisories(t.Context(), []Question{{ID: left}, {ID: deps.New("npm", "", "1.0.0")}, {ID: right}})
	if a := answers[0]; a.Err == nil || len(a.Advisories) != 1 || !a.Advisories[0].Malware {
		t.Errorf("malware whose record cannot be read: %+v", a)
	}
	if answers[1].Err == nil || answers[2].Err != nil {
		t.Errorf("the refused query: %v; its neighbour: %v", answers[1].Err, answers[2].Err)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	u, _ := start(t)
	mirror := httptest.NewServer(http.RedirectHandler(u.OSV.URL+"/v1/querybatch", http.StatusTemporaryRedirect))
	defer mirror.Close()
	if a := New(mirror.URL, mirror.URL).Advisories(t.Context(), []Question{{ID: left}})[0]; a.Err == nil || len(u.OSV.Requests()) > 0 {
		t.Errorf("%+v, after %d requests elsewhere", a, len(u.OSV.Requests()))
	}
}
