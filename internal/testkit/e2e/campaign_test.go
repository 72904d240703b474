package e2e

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/internal/testkit/e2e/campaign"
	"github.com/approvebot/approvebot/internal/testkit/e2e/judge"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
)

var (
	pulls    = flag.Int("pulls", 60, "how many pull requests the campaign has")
	seed     = flag.Uint64("seed", 1, "the campaign's seed")
	database = flag.String("database", "sqlite", "sqlite, or postgres for three replicas")
	kind     = flag.Bool("kind", false, "leave out GitHub's quirks and secondary limits")
	noMount  = flag.Bool("no-mount", false, "fill the disk with RLIMIT_FSIZE even where a tmpfs can be mounted")
	keep     = flag.String("keep", "", "a folder that receives the logs of the campaign's processes")
	slow     = flag.Bool("slow", false, "also run the short campaign on three replicas, a frozen and a cut-off replica, and the campaign with a planted bug")
)

func configured(t *testing.T) campaign.Config {
	if *database != "sqlite" && *database != "postgres" || *pulls < 1 {
		t.Fatal("-database must be sqlite or postgres, and -pulls at least 1")
	}
	return campaign.Config{Pulls: *pulls, Seed: *seed, Replicas: *database == "postgres", Kind: *kind, NoMount: *noMount, Keep: *keep}
}

func expectClean(t *testing.T, config campaign.Config) {
	verdict := campaign.Run(t, config)
	for _, violation := range verdict.Violations {
		t.Error(violation)
	}
	if verdict.ByRule == 0 || verdict.ByPerson == 0 {
		t.Errorf("the campaign proves little: %d merges by a rule and %d by a person", verdict.ByRule, verdict.ByPerson)
	}
	// On a starved machine the App may read too late for any lag in a short campaign.
	if verdict.StaleReads == 0 && config.Pulls >= 500 {
		t.Error("the campaign proves little: no read was older than an acknowledged webhook")
	}
	if verdict.Blocked == 0 || verdict.Poisoned == 0 {
		t.Errorf("the campaign proves little: %d blocks were acknowledged, and %d bumps had malware", verdict.Blocked, verdict.Poisoned)
	}
}

func onlyIfSlow(t *testing.T) {
	if !*slow {
		t.Skip("runs with -slow")
	}
	t.Parallel()
}

func TestCampaign(t *testing.T) {
	t.Parallel()
	expectClean(t, configured(t))
}

func TestCampaignOnReplicas(t *testing.T) {
	onlyIfSlow(t)
	config := configured(t)
	config.Replicas = true
	expectClean(t, config)
}

func TestCampaignCatchesAMergeWithoutTheSHA(t *testing.T) {
	onlyIfSlow(t)
	config := configured(t)
	// Enough that some push meets a merge call on an unprotected branch.
	config.Pulls = max(config.Pulls, 200)
	config.Binary = mutant(t, "../../github/write.go", "`json:\"sha\"`", "`json:\"-\"`")
	// That the calls lack a SHA is plain to see. The judge must also find the harm.
	harm := slices.DeleteFunc(campaign.Run(t, config).Violations, func(v judge.Violation) bool { return v.Rule != judge.Unauthorised })
	if t.Logf("%d commits were merged without authority", len(harm)); len(harm) == 0 {
		t.Error("the judge missed the planted bug")
	}
}

// mutant builds approvebot with one piece of one file replaced, and leaves the source as it is.
func mutant(t *testing.T, file, old, replacement string) string {
	path, err := filepath.Abs(file)
	must(t, err)
	source, err := os.ReadFile(path)
	must(t, err)
	if n := strings.Count(string(source), old); n != 1 {
		t.Fatalf("%s has %s %d times, not once", file, old, n)
	}
	changed, overlay := filepath.Join(t.TempDir(), "changed.go"), filepath.Join(t.TempDir(), "overlay.json")
	must(t, os.WriteFile(changed, []byte(strings.Replace(string(source), old, replacement, 1)), 0o600))
	description, err := json.Marshal(map[string]any{"Replace": map[string]string{path: changed}})
	must(t, err)
	must(t, os.WriteFile(overlay, description, 0o600))
	return process.Build(t, "-overlay", overlay)
}
