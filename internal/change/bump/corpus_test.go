package bump

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/internal/change/diff"
)

// The test's own reading shares no code with the package's.
var (
	statedPair  = regexp.MustCompile("(?m)from (?:~> |>=)?(\\d\\S*) to (?:~> |>=)?(\\d\\S*?)\\.?(?: |$)|\\| `?(\\d\\S*?)`? +\\| `?(\\d\\S*?)`? +\\|$")
	statedType  = regexp.MustCompile(`semver-(\w+)`)
	plainNumber = regexp.MustCompile(`^\d+(\.\d+)*$`)
	leading     = regexp.MustCompile(`^(\d+)(?:\.(\d+))?`)
)

func leastSize(from, to string) string {
	a, b := leading.FindStringSubmatch(from), leading.FindStringSubmatch(to)
	value := func(s string) int { n, _ := strconv.Atoi(s); return n }
	switch {
	case value(a[1]) != value(b[1]), value(a[1]) == 0 && value(a[2]) != value(b[2]):
		return Major
	case value(a[2]) != value(b[2]):
		return Minor
	}
	return Patch
}

func TestPublicBumps(t *testing.T) {
	data, err := os.ReadFile("../../../../shared/data/bumps.jsonl")
	if err != nil {
		t.Skip("the optional public commits in ../shared are absent")
	}
	order := []string{Patch, Minor, Lockfile, Digest, Major, Prerelease, Unknown}
	var total, compared, plain, typed, exact int
	counts := map[string]int{}
	for line := range bytes.Lines(data) {
		var commit struct {
			SHA, Bot, Message string
			Files             []string
		}
		if err := json.Unmarshal(line, &commit); err != nil {
			t.Fatal(err)
		}
		in := Input{Bot: commit.Bot + "[bot]", Messages: []string{commit.Message}}
		for _, path := range commit.Files {
			in.Diff.Files = append(in.Diff.Files, diff.File{Path: path})
		}
		got := Read(in)
		total++
		counts[commit.Bot+" "+got.UpdateType]++

		least := -1
		pairs := statedPair.FindAllStringSubmatch(commit.Message, -1)
		allPlain := len(pairs) > 0
		for _, m := range pairs {
			from, to := m[1]+m[3], m[2]+m[4]
			least = max(least, slices.Index(order, leastSize(from, to)))
			allPlain = allPlain && plainNumber.MatchString(from) && plainNumber.MatchString(to)
		}
		for _, m := range statedType.FindAllStringSubmatch(commit.Message, -1) {
			least = max(least, slices.Index(order, m[1]))
		}
		if least >= 0 {
			compared++
		}
		if slices.Index(order, got.UpdateType) < least {
			t.Errorf("%s is at least %s: got %+v", commit.SHA, order[least], got)
		}
		if allPlain {
			plain++
			if got.UpdateType != Unknown {
				typed++
			}
			if got.UpdateType == order[least] {
				exact++
			} else {
				subject, _, _ := strings.Cut(commit.Message, "\n")
				t.Logf("%.7s %q: at least %s, read as %+v", commit.SHA, subject, order[least], got)
			}
		}
	}
	t.Logf("%d commits, %d that state a size; %d with plain numbers, %d typed, %d exactly; %v", total, compared, plain, typed, exact, counts)
	if plain < total/2 || typed*100 < plain*98 {
		t.Errorf("%d of %d bumps between plain numbers have a type", typed, plain)
	}
}
