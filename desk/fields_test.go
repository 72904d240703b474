package desk

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestRulesReadUpdatesEffectsAndReviewersAlsoFromTheAudit(t *testing.T) {
	recorded, _ := json.Marshal(Request{Kind: KindSelfMerge, SecurityFix: true, Model: "Large-2", Effects: []string{"publish"},
		Head: "deps/x", ChecksPassed: []string{"build"}, ReviewRequests: []string{"Acme/Web"}, AuthorTeams: []string{"acme/platform"},
		Updates: []Update{{"npm", "vite", "5.0.0", "6.0.0", "major", true, true}, {"npm", "ms", "2.1.2", "2.1.3", "patch", false, false}}})
	var r Request
	if err := json.Unmarshal(recorded, &r); err != nil {
		t.Fatal(err)
	}
	for expr, want := range map[string]bool{
		`request.updates.all(u, u.development || u.update_type == "patch")`:                             true,
		`request.updates.all(u, u.direct)`:                                                              false,
		`request.updates.exists(u, u.name == "vite" && u.from.startsWith("5.") && u.to == "6.0.0")`:     true,
		`request.updates.filter(u, u.ecosystem == "npm").map(u, u.name) == ["vite", "ms"]`:              true,
		`request.updates[1].name.matches("^m") && size(request.updates) == 2`:                           true,
		`request.security_fix && request.model == "large-2" && "publish" in request.effects`:            true,
		`request.head.startsWith("deps/") && "build" in request.checks_passed`:                          true,
		`"Build" in request.checks_passed`:                                                              false,
		`"acme/web" in request.review_requests && request.author_teams.exists(t, t == "ACME/platform")`: true,
	} {
		v := Desk{Level: 6, Rules: compiled(t, Rule{Name: "r", Expr: expr, Action: Deny})}.Resolve(r)
		if (v.Lane == Deny) != want || !want && v.Rule != "" {
			t.Errorf("%s: %+v", expr, v)
		}
	}
}

func TestAMisspeltFieldOfAnUpdateIsNamed(t *testing.T) {
	_, err := Compile([]Rule{{Name: "r", Expr: `request.updates.all(u, u.developement)`, Action: Deny}})
	if err == nil || !strings.Contains(err.Error(), `"development"`) {
		t.Errorf("got %v", err)
	}
}

func TestADeskKnowsWhichFieldsItsRulesAndFloorsRead(t *testing.T) {
	d := Desk{
		Rules:  compiled(t, Rule{Name: "r", Expr: `request.title == "request.labels" && request.author_teams.exists(t, t == request.head)`, Action: Deny}),
		Floors: compiled(t, Rule{Name: "f", Expr: `has(request.checks_passed)`, Action: Deny}),
	}
	for field, want := range map[string]bool{"author_teams": true, "head": true, "checks_passed": true, "labels": false, "review_requests": false} {
		if d.Reads(field) != want {
			t.Errorf("Reads(%q) is %v", field, !want)
		}
	}
}
