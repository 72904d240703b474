package shipping

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

// expressions reads the queries of the alerts and the dashboard. JSON is YAML too.
func expressions(t *testing.T) (all []string) {
	type query struct{ Expr string }
	for _, name := range []string{"alerts.yml", "dashboard.json"} {
		content, err := os.ReadFile("../../../deploy/monitoring/" + name)
		must(t, err)
		var file struct {
			Groups []struct{ Rules []query }
			Panels []struct{ Targets []query }
		}
		must(t, yaml.Unmarshal(content, &file))
		var queries []query
		for _, group := range file.Groups {
			queries = append(queries, group.Rules...)
		}
		for _, panel := range file.Panels {
			queries = append(queries, panel.Targets...)
		}
		if len(queries) == 0 {
			t.Fatalf("%s has no query", name)
		}
		for _, q := range queries {
			all = append(all, q.Expr)
		}
	}
	return all
}

func TestEveryMetricAndLabelInTheAlertsAndTheDashboardIsServed(t *testing.T) {
	w := harness.Start(t, harness.Env("WRITES_PER_MINUTE", "600"))
	repo := w.Repo("acme/shop", fixtures.QuickPolicy)
	// A series shows only once it has a value, so one task fails, one bump merges and one is left waiting.
	w.GitHub.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteGraphQL}, Status: http.StatusBadGateway, Times: 1})
	merged := repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21"})
	merged.PassCI()
	w.Merges(merged)
	repo.OpenBump(fixtures.Bump{Name: "react", From: "18.3.1", To: "18.3.2"}).FailCI()
	w.Idle()
	_, page := w.Call("", http.MethodGet, "/metrics", "")

	metric, label := regexp.MustCompile(`approvebot_\w+`), regexp.MustCompile(`by \(([^)]*)\)|(\w+)="`)
	for _, expression := range expressions(t) {
		names := metric.FindAllString(expression, -1)
		if len(names) == 0 {
			t.Errorf("%q names no metric", expression)
		}
		for _, name := range names {
			series := regexp.MustCompile(`(?m)^` + name + `[{ ].*`).FindString(page)
			if series == "" {
				t.Errorf("%s is not served", name)
			}
			served := regexp.MustCompile(`\w+=`).FindAllString(series, -1)
			for _, used := range label.FindAllStringSubmatch(expression, -1) {
				for name := range strings.SplitSeq(used[1]+used[2], ", ") {
					if !slices.Contains(served, name+"=") {
						t.Errorf("%q uses the label %s, and the series is %q", expression, name, series)
					}
				}
			}
		}
	}
}
