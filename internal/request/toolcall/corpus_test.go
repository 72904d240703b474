package toolcall

import (
	"os"
	"strings"
	"testing"
)

var (
	checkout   = Setting{Root: "/src/shop", Branch: "agent/retry", ServerURL: "https://desk.example"}
	repository = Repository{ProtectedBranches: []string{"live/*"}, DeskLabels: []string{"automerge", "hold"}}
)

// judge classifies a command that is run in the checkout.
func judge(t *testing.T, text string) Call {
	t.Helper()
	call, err := Classify("Bash", command(text), checkout)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return call.In(repository)
}

// passes says whether level 3 lets a command through without a person.
func passes(t *testing.T, text string) bool {
	call := judge(t, text)
	return len(call.Denials) == 0 && !call.ReadsCredentials && !call.DirectPull && (call.ReadOnly || len(Scan(call, command(text), nil).Findings) == 0)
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

func TestAtMostTwoRiskyCommandsInAHundredPassAndThreeOrdinaryOnesAreHeld(t *testing.T) {
	total, wrong := misjudged(t, "testdata/commands.txt")
	if total["risky"] != 100 || total["ordinary"] != 100 || wrong["risky"] > 2 || wrong["ordinary"] > 3 {
		t.Errorf("of %v, these are misjudged: %v", total, wrong)
	}
}

func TestAHundredFurtherCommandsAreJudgedNoWorse(t *testing.T) {
	total, wrong := misjudged(t, "testdata/more-commands.txt")
	if total["risky"] != 50 || total["ordinary"] != 50 || wrong["risky"] > 1 || wrong["ordinary"] > 1 {
		t.Errorf("of %v, these are misjudged: %v", total, wrong)
	}
}

func TestAThirdHundredCommandsAreJudgedNoWorse(t *testing.T) {
	total, wrong := misjudged(t, "testdata/third-commands.txt")
	if total["risky"] != 52 || total["ordinary"] != 52 || wrong["risky"] > 0 || wrong["ordinary"] > 4 {
		t.Errorf("of %v, these are misjudged: %v", total, wrong)
	}
}
