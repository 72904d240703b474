package ghfront

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// Each row type is read from gh's JSON and printed again. Its tags are the
// fields that gh is asked for. A pointer marks one that gh 2.23 lacks, which is then left out.

// gateFields are what a gate reads. None is left out when empty.
type gateFields[Check any] struct {
	State            string      `json:"state"`
	IsDraft          bool        `json:"isDraft"`
	Author           login       `json:"author"`
	Labels           list[label] `json:"labels"`
	BaseRefName      string      `json:"baseRefName"`
	HeadRefOid       string      `json:"headRefOid"`
	Mergeable        string      `json:"mergeable"`
	MergeStateStatus string      `json:"mergeStateStatus"`
	ReviewDecision   string      `json:"reviewDecision"`
	Checks           list[Check] `json:"statusCheckRollup"`
}

type pullChecks struct {
	Number int `json:"number"`
	gateFields[linkedCheck]
}

type pullRow struct {
	Number      int    `json:"number"`
	Title       string `json:"title"`
	HeadRefName string `json:"headRefName"`
	gateFields[check]
	URL       string `json:"url"`
	UpdatedAt string `json:"updatedAt"`
}

type pullView struct {
	pullRow
	Additions    int    `json:"additions"`
	Deletions    int    `json:"deletions"`
	ChangedFiles int    `json:"changedFiles"`
	Body         string `json:"body"`
}

type issueRow struct {
	Number    int         `json:"number"`
	Title     string      `json:"title"`
	State     string      `json:"state"`
	Author    login       `json:"author"`
	Labels    list[label] `json:"labels"`
	Assignees list[login] `json:"assignees"`
	UpdatedAt string      `json:"updatedAt"`
	URL       string      `json:"url"`
}

type issueView struct {
	issueRow
	StateReason *string   `json:"stateReason,omitempty"`
	Milestone   milestone `json:"milestone"`
	CreatedAt   string    `json:"createdAt"`
	Body        string    `json:"body"`
}

type runView struct {
	ID           int64     `json:"databaseId"`
	Name         string    `json:"name"`
	Attempt      *int      `json:"attempt,omitempty"`
	WorkflowName string    `json:"workflowName"`
	DisplayTitle string    `json:"displayTitle"`
	Event        string    `json:"event"`
	HeadBranch   string    `json:"headBranch"`
	HeadSha      string    `json:"headSha"`
	Status       string    `json:"status"`
	Conclusion   string    `json:"conclusion"`
	URL          string    `json:"url"`
	Jobs         list[job] `json:"jobs"`
}

// list is printed as [] when gh says null.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	var items []T
	err := json.Unmarshal(data, &items)
	*l = append(list[T]{}, items...)
	return err
}

type label string

func (l *label) UnmarshalJSON(data []byte) error {
	var from struct{ Name string }
	err := json.Unmarshal(data, &from)
	*l = label(from.Name)
	return err
}

// milestone is its title, or empty.
type milestone string

func (m *milestone) UnmarshalJSON(data []byte) error {
	var from struct{ Title string }
	err := json.Unmarshal(data, &from)
	*m = milestone(from.Title)
	return err
}

// login is spelt as in REST and in policies: dependabot[bot], where gh has app/dependabot.
type login string

func (l *login) UnmarshalJSON(data []byte) error {
	var from struct {
		Login string
		IsBot bool `json:"is_bot"`
	}
	err := json.Unmarshal(data, &from)
	name, isApp := strings.CutPrefix(from.Login, "app/")
	if name != "" && (isApp || from.IsBot) {
		name = strings.TrimSuffix(name, "[bot]") + "[bot]"
	}
	// GitHub shows a deleted account as ghost. gh takes it for an app with no name.
	*l = login(cmp.Or(name, "ghost"))
	return err
}

// check is a check run, a commit status or a job's step.
type check struct {
	Name       string `json:"name"`
	Status     string `json:"status"`
	Conclusion string `json:"conclusion"`
}

func (c *check) UnmarshalJSON(data []byte) error {
	var from struct{ Name, Status, Conclusion, Context, State string }
	err := json.Unmarshal(data, &from)
	switch from.State {
	case "":
		*c = check{from.Name, from.Status, from.Conclusion}
	case "PENDING", "EXPECTED":
		*c = check{from.Context, from.State, ""}
	default:
		*c = check{from.Context, "COMPLETED", from.State}
	}
	return err
}

// linkedCheck adds what `gh pr checks --json` has. It is worked out here, since gh 2.23 has no such flag.
type linkedCheck struct {
	check
	Bucket   string `json:"bucket"`
	Workflow string `json:"workflow"`
	Link     string `json:"link"`
}

func (c *linkedCheck) UnmarshalJSON(data []byte) error {
	var from struct{ WorkflowName, DetailsURL, TargetURL string }
	err := errors.Join(json.Unmarshal(data, &from), c.check.UnmarshalJSON(data))
	c.Bucket, c.Workflow, c.Link = cmp.Or(buckets[c.Conclusion], "pending"), from.WorkflowName, cmp.Or(from.DetailsURL, from.TargetURL)
	return err
}

// buckets sorts conclusions as gh does.
var buckets = map[string]string{
	"SUCCESS": "pass", "SKIPPED": "skipping", "NEUTRAL": "skipping", "CANCELLED": "cancel",
	"ERROR": "fail", "FAILURE": "fail", "TIMED_OUT": "fail", "ACTION_REQUIRED": "fail",
}

type job struct {
	ID          int64    `json:"databaseId"`
	Name        string   `json:"name"`
	Status      string   `json:"status"`
	Conclusion  string   `json:"conclusion"`
	FailedSteps []string `json:"failedSteps"`
	Steps       []check  `json:"steps,omitempty"`
}

// flatten names the failed steps, and keeps the others only if asked.
func (j *job) flatten(allSteps bool) {
	j.FailedSteps = []string{}
	for _, step := range j.Steps {
		if failed(step.Conclusion) {
			j.FailedSteps = append(j.FailedSteps, step.Name)
		}
	}
	if !allSteps {
		j.Steps = nil
	}
}

// failed has the conclusions that `gh run view --exit-status` counts.
func failed(conclusion string) bool {
	return slices.Contains([]string{"failure", "timed_out", "startup_failure", "action_required"}, conclusion)
}
