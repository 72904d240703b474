package setup

import (
	"strings"
	"testing"
)

func TestABadAddressIsNamedAsTheFormNamesIt(t *testing.T) {
	for want, answers := range map[string]Answers{"the public address is not": {PublicURL: "nonsense"}, "GitHub's address is not": {GitHubURL: "nonsense"}} {
		if _, err := newPlan(answers); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
