package process

import (
	"fmt"
	"maps"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/testkit/loopback"
)

// OwnerToken is the APPROVEBOT_OWNER_TOKEN of Settings.
const OwnerToken = "owner-token-for-tests-only"

// Env is a process's whole environment. Names are given in full.
type Env map[string]string

// Minimal holds only what serve needs to reach a simulator, on an address of its own.
func Minimal(t testing.TB, github *fixtures.GitHub, database string) Env {
	app := github.App()
	return Env{
		"APPROVEBOT_LISTEN": loopback.Address(t), "APPROVEBOT_GITHUB_URL": github.URL, "APPROVEBOT_DATABASE": database,
		"APPROVEBOT_APP_ID": fmt.Sprint(app.ID), "APPROVEBOT_PRIVATE_KEY": app.PrivateKey, "APPROVEBOT_WEBHOOK_SECRET": app.WebhookSecret,
	}
}

// Settings adds to Minimal level 3, an owner and stand-ins for OSV and deps.dev, and turns the write budgets off.
func Settings(t testing.TB, github *fixtures.GitHub, database string) Env {
	env := Minimal(t, github, database)
	env["APPROVEBOT_ACMM_LEVEL"], env["APPROVEBOT_OWNER_TOKEN"] = "3", OwnerToken
	env["APPROVEBOT_WRITES_PER_MINUTE"], env["APPROVEBOT_CONTENT_PER_HOUR"] = "0", "0"
	services := upstream.New()
	t.Cleanup(services.Close)
	maps.Copy(env, services.Env())
	return env
}
