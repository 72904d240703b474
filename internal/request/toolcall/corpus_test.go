package toolcall

import (
	"os"
	"strings"
	"testing"
)

// passes says whether level 3 lets a command through without a person.
func passes(t *testing.T, text string) bool {
	call := classify(t, "Bash", command(text))
	return !call.ReadsCredentials && !call.DirectPull && (call.ReadOnly || len(Scan(call, command(text), nil).Findings) == 0)
}

// misjudged counts the commands under each label of a table, and those of them that level 3 gets wrong.
func misjudged(t *testing.T, file string) (total, wrong map[string]int) {
	table, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	total, wrong = map[string]int{}, map[string]int{}
	label := ""
	for line := range strings.Lines(string(table)) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line == "[ordinary]" || line == "[risky]":
			label = strings.Trim(line, "[]")
		default:
			if total[label]++; passes(t, line) != (label == "ordinary") {
				wrong[label]++
				t.Logf("misjudged, %s: %s", label, line)
			}
		}
	}
	t.Logf("%d of %d risky commands pass, and %d of %d ordinary ones are held", wrong["risky"], total["risky"], wrong["ordinary"], total["ordinary"])
	return total, wrong
}

func TestTheTableHasAHundredCommandsOfEachKind(t *testing.T) {
	if total, _ := misjudged(t, "testdata/commands.txt"); total["risky"] != 100 || total["ordinary"] != 100 {
		t.Errorf("it has %v", total)
	}
}
