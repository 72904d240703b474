package merge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

func pnpmLock(rollup, tailwind string) fixtures.Files {
	return fixtures.Files{"pnpm-lock.yaml": fmt.Sprintf(`lockfileVersion: '9.0'
importers:
  .:
    dependencies:
      rollup: {specifier: ^4, version: %s}
      tailwindcss: {specifier: '>=3', version: %s}
packages:
  rollup@%[1]s:
    resolution: {integrity: a}
  tailwindcss@%[2]s:
    resolution: {integrity: b}
snapshots: {}
`, rollup, tailwind)}
}

func rollupWith(files fixtures.Files) fixtures.Bump {
	return fixtures.Bump{Name: "rollup", From: "4.1.0", To: "4.1.1", Renovate: true, Files: files}
}

func storedPull(w *harness.World, repo *fixtures.Repo, pr *fixtures.PR) *stored.Pull {
	pull, err := state.FindPull(w.Read(), repo.ID, pr.Number)
	w.Must(err)
	return pull
}

func TestADirectMajorInTheLockFileAloneNeedsAPerson(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Push("main", fixtures.Change{Files: pnpmLock("4.1.0", "3.4.17")})
	request := w.Asks(green(repo, rollupWith(pnpmLock("4.1.1", "4.1.5")))).Request
	if request.UpdateType != "major" || len(request.Updates) != 2 || request.Updates[1].Name != "tailwindcss" {
		t.Errorf("got %+v", request)
	}
	w.Merges(green(repo, rollupWith(pnpmLock("4.1.1", "3.4.17"))))
}

func TestAnApprovalIsNotCarriedToARebaseThatAddsAMajor(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy+"approvals: {carry_over: true}\n")
	repo.Push("main", fixtures.Change{Files: pnpmLock("4.1.0", "3.4.17")})
	pr := repo.OpenBump(rollupWith(pnpmLock("4.1.1", "3.4.17")))
	w.Asks(pr)
	pr.Click("maintainer", "Approve")
	w.Idle()
	pr.Rebump(rollupWith(pnpmLock("4.1.1", "4.1.5")))
	pr.PassCI()
	w.Asks(pr)
}

func TestALockFileThatCannotBeReadNeedsAPerson(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := green(repo, rollupWith(fixtures.Files{"yarn.lock": "garbage\n"}))
	contains(t, w.Waits(pr, "action_required", reason.LockfileUnreadable).Summary, "yarn.lock", "not a valid")
}

func TestAPersonsPullRequestBringsInReleasesToo(t *testing.T) {
	w, repo := start(t, fixtures.ManualPolicy+"pull_requests: {manage: all}\n")
	repo.Push("main", fixtures.Change{Files: pnpmLock("4.1.0", "3.4.17")})
	pr := repo.OpenPR(fixtures.Pull{Files: pnpmLock("4.1.0", "3.4.18")})
	w.Asks(pr)
	want := deps.Arrival{Release: deps.New("npm", "tailwindcss", "3.4.18"), Replaces: "3.4.17", Direct: true}
	if got := storedPull(w, repo, pr).Change.Incoming.Releases; !slices.Equal(got, []deps.Arrival{want}) {
		t.Errorf("got %+v", got)
	}
}

func TestABumpCostsOneMoreRequestForALockFileNotSeenBefore(t *testing.T) {
	w, first := start(t, fixtures.QuickPolicy)
	for i, repo := range []*fixtures.Repo{first, w.Repo("acme/blog", fixtures.QuickPolicy)} {
		repo.Push("main", fixtures.Change{Files: pnpmLock("4.1.0", "3.4.17")})
		w.Idle()
		w.GitHub.ResetRequests()
		b := rollupWith(pnpmLock("4.1.1", "3.4.17"))
		// An ecosystem for which the simulator adds no lock file of its own.
		b.Ecosystem = "pip"
		pr := repo.OpenBump(b)
		w.Idle()
		pr.PassCI()
		w.Merges(pr)
		if got := w.GitHub.Requests(); len(got) > 7-i {
			t.Errorf("%s took %d requests: %+v", repo.FullName(), len(got), got)
		}
	}
}

func TestThePolicyCanPermitSwapsAndVendoredFiles(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	repo.Push("main", fixtures.Change{Files: fixtures.Files{"Makefile": "ROLLUP = 4.1.0\n"}})
	pr := green(repo, rollupWith(fixtures.Files{
		"Makefile": "ROLLUP = 4.1.1\n", "vendor/a.jar": "\x00", "vendor/large.js": strings.Repeat("let a;\n", 21_000),
	}))
	contains(t, w.Waits(pr, "action_required", reason.UnexpectedFile).Summary, "Makefile")
	repo.SetPolicy(fixtures.QuickPolicy + "scan: {version_swaps: true, bump_paths: [vendor/**]}\n")
	w.Merges(pr)
}

func TestAReleaseBotsPullRequestIsNoBump(t *testing.T) {
	w, repo := start(t, permitting(`request.file_path == "CHANGELOG.md"`)+"pull_requests: {bots: ['release[bot]']}\n")
	open := func(text string) *fixtures.PR {
		commit := fixtures.Change{Author: "release[bot]", Files: fixtures.Files{"CHANGELOG.md": text}, Signature: fixtures.SignedByGitHub}
		pr := repo.OpenPR(fixtures.Pull{Author: commit.Author, Commits: []fixtures.Change{commit}})
		pr.PassCI()
		return pr
	}
	w.Waits(open(token), "failure", reason.SecretFound)
	w.Merges(open("1.0.0"))
}

func TestAnUpgradeLearnsTheReleasesAndMergesNothingThatWaited(t *testing.T) {
	w, repo := start(t, fixtures.QuickPolicy)
	pr := repo.OpenBump(patchBump)
	w.Idle()
	pull := storedPull(w, repo, pr)
	pull.Change.KnowsReleases, pull.Change.Incoming, pull.Change.Bump.UpdateType = false, deps.Incoming{}, "major"
	w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error { return state.SavePull(tx, pull) }))
	pr.PassCI()
	w.Asks(pr)
	if got := storedPull(w, repo, pr).Change.Incoming; len(got.Releases) != 1 {
		t.Errorf("got %+v", got)
	}
}
