package config

import (
	"strings"
	"testing"
)

func TestGuardrailsThatCouldMatchNothingAreRefused(t *testing.T) {
	for guardrails, want := range map[string]string{
		`effects: [{effect: deployment, programs: [shipit]}]`:           `"deployment" is no effect`,
		`effects: [{effect: deploy}]`:                                   "name the programs",
		`effects: [{effect: deploy, tools: [ship], verbs: [now]}]`:      "name the programs",
		`effects: [{effect: deploy, programs: [./bin/shipit]}]`:         "not a bare name",
		`effects: [{effect: deploy, tools: [mcp__ops__ship]}]`:          "not a bare name",
		`effects: [{effect: deploy, programs: [shipit], verbs: [" "]}]`: "is empty",
		`protected_branches: ["live, next"]`:                            "matches no branch",
		`require_details: [deploy]`:                                     "no details to require",
	} {
		if _, err := ParseServer([]byte("guardrails: {" + guardrails + "}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", guardrails, err, want)
		}
	}
}
