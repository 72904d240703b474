package ghfront

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
)

// jobsInOldView is how many jobs an old `gh run view` fetches. It does not page.
const jobsInOldView = 30

// printRun applies --job and --exit-status, which gh ignores once it is asked for JSON.
func printRun(gh program, c call) error {
	run, err := query[runView](gh, c.verb, c.rest)
	// gh 2.23 has no --attempt, and allJobs reads the latest.
	if err == nil && len(run.Jobs) == jobsInOldView && !c.has("attempt") {
		run.Jobs, err = allJobs(gh, run.URL)
	}
	if err != nil {
		return err
	}
	conclusion := run.Conclusion
	for i := range run.Jobs {
		run.Jobs[i].flatten(c.on("verbose"))
	}
	if i := slices.IndexFunc(run.Jobs, func(j job) bool { return strconv.FormatInt(j.ID, 10) == c.flags["job"] }); i >= 0 {
		run.Jobs, conclusion = run.Jobs[i:i+1], run.Jobs[i].Conclusion
	}
	if err := printJSON(gh.cmd.OutOrStdout(), run); err != nil {
		return err
	}
	if c.on("exit-status") && failed(conclusion) {
		return exit{status: 1}
	}
	return nil
}

// allJobs reads every page of a run's jobs. The run's page has the path of its REST resource.
func allJobs(gh program, runPage string) (jobs list[job], err error) {
	page, err := url.Parse(runPage)
	if err != nil {
		return nil, unreadable("run view", err)
	}
	out, err := gh.capture([]string{"api", "--paginate", "--hostname=" + page.Host, "repos" + page.EscapedPath() + "/jobs?per_page=100"})
	if err != nil {
		return nil, err
	}
	for pages := json.NewDecoder(bytes.NewReader(out)); pages.More(); {
		var one struct {
			Jobs []struct {
				job
				RestID int64 `json:"id"`
			}
		}
		if err := pages.Decode(&one); err != nil {
			return nil, unreadable("api", err)
		}
		for _, j := range one.Jobs {
			j.ID = j.RestID
			jobs = append(jobs, j.job)
		}
	}
	return jobs, nil
}
