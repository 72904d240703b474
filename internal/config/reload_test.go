package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestReloadSwapsAgentsAndTargetsAndKeepsThemWhenTheFileIsBroken(t *testing.T) {
	path := filepath.Join(t.TempDir(), "server.yml")
	getenv := func(name string) string { return map[string]string{"APPROVEBOT_CONFIG": path}[name] }
	file := func(name string) string {
		return fmt.Sprintf("agents: [{name: %s, token_hash: %q, person: ada}]\ntargets: [{name: %[1]s, type: slack, url: 'http://127.0.0.1:1/x'}]\n", name, HashToken(name))
	}
	server := settings(3, file("old")).Server
	for _, step := range []struct {
		text, inForce string
		fails, later  bool
	}{
		{text: file("new"), inForce: "new"},
		{text: file("old") + "agents: [", inForce: "new", fails: true},
		{text: file("old") + "owners: [ada]", inForce: "old", later: true},
	} {
		if err := os.WriteFile(path, []byte(step.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if later, err := server.Reload(getenv); (err != nil) != step.fails || later != step.later || server.IsOwner("ada") {
			t.Errorf("%q: needs a restart %v, error %v", step.text, later, err)
		}
		for _, name := range []string{"old", "new"} {
			_, agent := server.AgentByToken(name)
			if _, target := server.Target(name); agent != (name == step.inForce) || target != agent {
				t.Errorf("%q: %s is an agent %v, a target %v", step.text, name, agent, target)
			}
		}
	}
}

func TestADigestIsDueByItsZonesClock(t *testing.T) {
	const target = "targets: [{name: a, type: slack, url: 'http://127.0.0.1:1/x', "
	digest := settings(3, target+"digest: {at: '09:00', timezone: Europe/Berlin}}]").Server.Targets[0].Digest
	// Daylight saving starts in that night, and it is still the day before in UTC.
	if due := digest.On(time.Date(2027, 3, 27, 23, 30, 0, 0, time.UTC)); !due.Equal(time.Date(2027, 3, 28, 7, 0, 0, 0, time.UTC)) {
		t.Errorf("due at %v", due)
	}
	for rest, want := range map[string]string{"digest: {at: 9am}}]": "24-hour clock", "digest: {}}]": `"at" is missing`, "gather: 1m}]": "per_release"} {
		if _, err := ParseServer([]byte(target + rest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", rest, err)
		}
	}
}
