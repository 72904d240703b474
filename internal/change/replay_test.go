package change_test

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/internal/change"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/change/scan"
)

// sample is a bot's commit in a local clone, with its true size.
type sample struct {
	Git, SHA, Bot string
	// Truth is "small" for a patch or minor bump, and "large" for any other.
	Truth string
}

func (s sample) git(args ...string) ([]byte, error) {
	return exec.Command("git", append([]string{"-C", s.Git, "-c", "core.quotePath=false"}, args...)...).Output()
}

// read takes the commit for a pull request without a body.
func (s sample) read(t *testing.T) result {
	message, err := s.git("show", "-s", "--format=%B", s.SHA)
	patches, err2 := s.git("diff", "--no-renames", s.SHA+"^", s.SHA)
	if err != nil || err2 != nil {
		t.Fatal(s, err, err2)
	}
	in := change.Input{
		Bot: &bump.Input{Bot: s.Bot, Messages: []string{string(message)}}, Settings: scan.Settings{VersionSwaps: true}, Files: map[string]deps.Edit{},
	}
	for _, part := range strings.Split("\n"+string(patches), "\ndiff --git a/")[1:] {
		f := diff.File{Status: "modified"}
		f.Path, _, _ = strings.Cut(part, " b/")
		header, hunks, found := strings.Cut(part, "\n@@")
		if found {
			f.Patch = "@@" + strings.TrimSuffix(hunks, "\n")
		}
		if strings.Contains(header, "\nnew file") {
			f.Status = "added"
		} else if strings.Contains(header, "\ndeleted file") {
			f.Status = "removed"
		}
		in.Diff.Files = append(in.Diff.Files, f)
	}
	return complete(in, func(need change.Need) (edit deps.Edit) {
		after, _ := s.git("show", s.SHA+":"+need.File.Path)
		edit.After = need.Format.Read(after)
		if before, err := s.git("show", s.SHA+"^:"+need.File.Path); err == nil {
			edit.Before = need.Format.Read(before)
			if undone, ok := need.File.Before(after); need.File.Patch != "" && (!ok || !slices.Equal(undone, before)) {
				t.Errorf("%s: undoing the patch of %s does not give the older file", s.SHA, need.File.Path)
			}
		}
		return edit
	})
}

func TestRealSmallBumpsPassAndNoOthers(t *testing.T) {
	list, err := os.Open(os.Getenv("APPROVEBOT_TEST_BUMPS"))
	if err != nil {
		t.Skip("runs with APPROVEBOT_TEST_BUMPS, a list of commits in local clones: see docs/bumps.md")
	}
	defer list.Close()
	total, passed := map[string]int{}, map[string]int{}
	for decoder := json.NewDecoder(list); ; {
		var s sample
		if err := decoder.Decode(&s); err == io.EOF {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		reading := s.read(t)
		findings := reading.Findings
		passes := len(findings) == 0 && (reading.Bump.UpdateType == bump.Patch || reading.Bump.UpdateType == bump.Minor)
		if total[s.Truth]++; passes {
			passed[s.Truth]++
		}
		line, _ := json.Marshal(map[string]any{"sha": s.SHA, "passes": passes, "bump": reading.Bump, "key": reading.Bump.Key(), "findings": findings, "incoming": reading.Incoming})
		t.Logf("%s", line)
	}
	t.Logf("passed %v of %v", passed, total)
	if passed["large"] > 0 || passed["small"]*10 < total["small"]*9 {
		t.Errorf("passed %v of %v", passed, total)
	}
}
