package decide

import (
	"os/exec"
	"regexp"
	"testing"
)

// The linter guards the package's own imports and its use of the clock. This guards what those import.
func TestNothingThatItImportsReachesADatabaseOrTheNetwork(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps").Output()
	if err != nil {
		t.Fatal(err)
	}
	forbidden := regexp.MustCompile(`(?m)^(database/sql|net/http|.*/go-github/.*|.*/approvebot/(store|ratelimit|internal/state|internal/github))$`)
	if found := forbidden.FindAll(imports, -1); len(found) > 0 {
		t.Errorf("it imports %s", found)
	}
}
