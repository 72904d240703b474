package ghfront

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"github.com/approvebot/approvebot/internal/cli/gate"
)

// jobsInOldView is how many jobs an old `gh run view` fetches. It does not page.
const jobsInOldView = 30

var runInPage = regexp.MustCompile(`/actions/runs/\d+(/attempts/\d+)?$`)

// printRun applies --job and --exit-status, which gh ignores once it is asked for JSON.
func printRun(gh program, c call) error {
	run, err := query[runView](gh, c.verb, c.rest)
	// gh 2.23 has no --attempt, and allJobs reads the latest.
	if err == nil && len(run.Jobs) == jobsInOldView && !c.has("attempt") {
		run.Jobs, err = allJobs(gh, run)
	}
	if err != nil {
		return err
	}
	conclusion := run.Conclusion
	if id := c.flags["job"]; id != "" {
		one, err := jobOf(gh, run, id)
		if err != nil {
			return err
		}
		run.Jobs, conclusion = list[job]{one}, one.Conclusion
	}
	for i := range run.Jobs {
		run.Jobs[i].flatten(c.on("verbose"))
	}
	if err := printJSON(gh.cmd.OutOrStdout(), run); err != nil {
		return err
	}
	if c.on("exit-status") && failed(conclusion) {
		return gate.Exit(1, "")
	}
	return nil
}

// restJob is a job as the REST API has it.
type restJob struct {
	job
	RestID int64 `json:"id"`
}

func (j restJob) asViewed() job {
	j.ID = j.RestID
	return j.job
}

// actionsAPI reads a resource below /actions/, in the repository that a run's page is in.
func actionsAPI(gh program, run runView, resource string, flags ...string) ([]byte, error) {
	page, err := url.Parse(run.URL)
	if err != nil {
		return nil, unreadable("run view", err)
	}
	repo := runInPage.ReplaceAllString(page.EscapedPath(), "")
	return gh.capture(append([]string{"api", "--hostname=" + page.Host, "repos" + repo + "/actions/" + resource}, flags...))
}

// jobOf finds one job. gh lists those of one attempt, which lacks a job that was run again.
func jobOf(gh program, run runView, id string) (job, error) {
	if i := slices.IndexFunc(run.Jobs, func(j job) bool { return strconv.FormatInt(j.ID, 10) == id }); i >= 0 {
		return run.Jobs[i], nil
	}
	out, err := actionsAPI(gh, run, "jobs/"+url.PathEscape(id))
	if err != nil {
		return job{}, err
	}
	var one restJob
	if err := json.Unmarshal(out, &one); err != nil {
		return job{}, unreadable("api", err)
	}
	return one.asViewed(), nil
}

func allJobs(gh program, run runView) (jobs list[job], err error) {
	out, err := actionsAPI(gh, run, fmt.Sprintf("runs/%d/jobs?per_page=100", run.ID), "--paginate")
	if err != nil {
		return nil, err
	}
	for pages := json.NewDecoder(bytes.NewReader(out)); pages.More(); {
		var one struct{ Jobs []restJob }
		if err := pages.Decode(&one); err != nil {
			return nil, unreadable("api", err)
		}
		for _, j := range one.Jobs {
			jobs = append(jobs, j.asViewed())
		}
	}
	return jobs, nil
}
