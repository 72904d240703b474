package e2e

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
)

// expectRefusal starts a process that must stop at once, with one line.
func expectRefusal(t *testing.T, env process.Env, words ...string) {
	t.Helper()
	bot := process.New(t, env)
	bot.Launch()
	status, output := bot.Wait(), bot.Log()
	if status != 1 || strings.Count(output, "\n") != 1 || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(output, word) }) {
		t.Errorf("want status 1 and one line with %q; got status %d and %q", words, status, output)
	}
}

func TestABadSettingStopsTheStart(t *testing.T) {
	github := simulator(t)
	for name, c := range map[string]struct {
		change process.Env
		want   string
	}{
		"no secret":      {process.Env{"APPROVEBOT_WEBHOOK_SECRET": ""}, "APPROVEBOT_WEBHOOK_SECRET"},
		"half a key":     {process.Env{"APPROVEBOT_PRIVATE_KEY": github.App().PrivateKey[:800]}, "APPROVEBOT_PRIVATE_KEY"},
		"no key file":    {process.Env{"APPROVEBOT_PRIVATE_KEY": "", "APPROVEBOT_PRIVATE_KEY_FILE": "absent.pem"}, "APPROVEBOT_PRIVATE_KEY_FILE"},
		"a taken port":   {process.Env{"APPROVEBOT_LISTEN": strings.TrimPrefix(github.URL, "http://")}, "APPROVEBOT_LISTEN"},
		"no credentials": {process.Env{"APPROVEBOT_APP_ID": "", "APPROVEBOT_PRIVATE_KEY": "", "APPROVEBOT_WEBHOOK_SECRET": ""}, "approvebot setup"},
	} {
		t.Run(name, func(t *testing.T) {
			env := process.Minimal(t, github, dbtest.SQLite(t))
			for name, value := range c.change {
				if env[name] = value; value == "" {
					delete(env, name)
				}
			}
			expectRefusal(t, env, c.want)
		})
	}
}

func TestSixVariablesAreEnough(t *testing.T) {
	t.Parallel()
	github := simulator(t)
	bot := process.New(t, process.Minimal(t, github, dbtest.SQLite(t)))
	bot.Start()
	github.SetWebhookURL(bot.HookURL())
	pr := openBumps(github, 1, 1)[0]
	pr.PassCI()

	// The level is 0, so even a patch waits for a person.
	eventually(t, "the check to ask", func() bool { return pr.Check().Offers("Approve") })
	pr.Click("maintainer", "Approve")

	expectMergedOnce(t, pr)
}

func TestASecondProcessOnOneFileIsRefused(t *testing.T) {
	t.Parallel()
	github, file := simulator(t), dbtest.SQLite(t)
	serve(t, github, file)

	expectRefusal(t, process.Minimal(t, github, file), "APPROVEBOT_DATABASE", "another approvebot process")

	prs := openBumps(github, 1, 1)
	passCI(prs)
	expectMergedOnce(t, prs...)
}

func TestADamagedDatabaseStopsTheStart(t *testing.T) {
	t.Parallel()
	github, file := simulator(t), dbtest.SQLite(t)
	serve(t, github, file).Terminate()
	sound, err := os.ReadFile(file)
	must(t, err)
	half := len(sound) / 2
	for name, damaged := range map[string][]byte{
		"overwritten from the middle": slices.Concat(sound[:half], bytes.Repeat([]byte("x"), len(sound)-half)),
		"cut short":                   sound[:half],
		"emptied":                     nil,
		"not a database":              bytes.Repeat([]byte("text\n"), 1000),
	} {
		t.Run(name, func(t *testing.T) {
			must(t, os.WriteFile(file, damaged, 0o600))
			expectRefusal(t, process.Minimal(t, github, file), "APPROVEBOT_DATABASE", "backup")
			if left, _ := os.ReadFile(file); !bytes.Equal(left, damaged) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestLogsAreJSONAndHoldNoSecret(t *testing.T) {
	t.Parallel()
	github := simulator(t)
	var credentials sync.Map
	github.Observe(func(x fixtures.Exchange) {
		_, credential, _ := strings.Cut(x.Header.Get("Authorization"), " ")
		credentials.Store(credential, true)
	})
	// Errors are where a request's headers would leak.
	github.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteToken}, Times: 1, Status: http.StatusInternalServerError})
	github.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteCreateCheck}, Times: 1, Drop: true})
	bot := serve(t, github, dbtest.SQLite(t))
	prs := openBumps(github, 1, 1)
	passCI(prs)
	expectMergedOnce(t, prs...)
	bot.Terminate()

	log, traced, warned := bot.Log(), false, false
	for line := range strings.Lines(log) {
		var entry struct {
			Time, Level, Msg, Delivery string
			PullRequest                string `json:"pull_request"`
		}
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Time == "" || entry.Msg == "" {
			t.Errorf("not a JSON log line: %s", line)
		}
		sent := slices.ContainsFunc(github.Deliveries(), func(d fixtures.Delivery) bool { return d.GUID == entry.Delivery })
		traced = traced || entry.Msg == "merged" && entry.PullRequest == "acme/repo-0#1" && sent
		warned = warned || entry.Level == "WARN"
	}
	if !traced || !warned {
		t.Errorf("the merge names its pull request and delivery: %t; the failures are logged: %t", traced, warned)
	}
	app := github.App()
	secrets := []string{app.WebhookSecret, strings.Split(app.PrivateKey, "\n")[2], process.OwnerToken}
	for credential := range credentials.Range {
		secrets = append(secrets, credential.(string))
	}
	for _, secret := range secrets {
		if strings.Contains(log, secret) {
			t.Errorf("the log holds the secret %.6q...", secret)
		}
	}
}
