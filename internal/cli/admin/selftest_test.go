package admin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
)

func TestTheSelfTestSendsNothingUntilItIsConfirmed(t *testing.T) {
	emptyFolder(t)
	gh := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
	defer gh.Close()
	repo, app := gh.Repo("acme/scratch"), gh.App()
	for name, value := range map[string]string{"GITHUB_URL": gh.URL, "APP_ID": fmt.Sprint(app.ID), "PRIVATE_KEY": app.PrivateKey, "WEBHOOK_SECRET": app.WebhookSecret} {
		t.Setenv("APPROVEBOT_"+name, value)
	}
	for _, answer := range []string{"", "\n", "n\n", "yesterday\n", "acme/other\n"} {
		if _, err := runWith(t, answer, "selftest", "acme/scratch"); err == nil || !strings.Contains(err.Error(), "nothing was done") || len(gh.Requests()) > 0 {
			t.Fatalf("after the answer %q: %v, and %d requests", answer, err, len(gh.Requests()))
		}
	}
	for i, c := range [][]string{{"Y\r\n", "acme/scratch"}, {"", "acme/scratch", "--yes"}} {
		if out, err := runWith(t, c[0], append([]string{"selftest"}, c[1:]...)...); err != nil || !repo.PR(i+1).Merged() || strings.Contains(out, "Go on?") {
			t.Errorf("%q: %s%v", c, out, err)
		}
	}
}

func TestARepositoryIsTakenAsPeoplePasteIt(t *testing.T) {
	for typed, want := range map[string]string{
		"acme/shop": "acme/shop", " acme/.github/ ": "acme/.github", "acme/a.js": "acme/a.js", "https://github.example/acme/shop.git": "acme/shop", "git@github.example:acme/shop.git": "acme/shop",
		"": "", "shop": "", "acme/..": "", "acme/shop#1": "", "acme/shop/pulls": "",
	} {
		if got, err := repoName(typed); got != want || (err == nil) != (want != "") {
			t.Errorf("%q is %q, %v", typed, got, err)
		}
	}
}
