package webhook

import (
	"time"

	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// hints says what each event leads to. A hint wakes work or puts it off; it never authorises anything.
var hints = map[string]func(*delivery) error{
	"pull_request":              pullRequest,
	"pull_request_review":       review,
	"merge_group":               mergeGroup,
	"check_run":                 checkRun,
	"check_suite":               checkSuite,
	"status":                    status,
	"push":                      push,
	"repository":                repository,
	"installation":              installation,
	"installation_repositories": installationRepositories,
}

// delivery is one verified webhook inside intake's transaction.
type delivery struct {
	payload
	id    string
	appID int64
	repo  stored.Repo
	tx    *store.Tx
}

// payload holds the few fields that are read, of all events together.
type payload struct {
	Action       string  `json:"action"`
	Sender       account `json:"sender"`
	Installation struct {
		ID int64 `json:"id"`
	} `json:"installation"`
	Repository repositoryRef `json:"repository"`

	PullRequest struct {
		Number      int       `json:"number"`
		Title       string    `json:"title"`
		User        account   `json:"user"`
		Head        ref       `json:"head"`
		Base        ref       `json:"base"`
		UpdatedAt   time.Time `json:"updated_at"`
		Merged      bool      `json:"merged"`
		Association string    `json:"author_association"`
	} `json:"pull_request"`
	// Reason is why a pull request left the merge queue.
	Reason  string `json:"reason"`
	Changes struct {
		Base *struct{} `json:"base"`
	} `json:"changes"`
	Label struct {
		Name string `json:"name"`
	} `json:"label"`
	RequestedReviewer account `json:"requested_reviewer"`
	RequestedTeam     struct {
		Slug string `json:"slug"`
	} `json:"requested_team"`
	Review struct {
		ID          int64     `json:"id"`
		User        account   `json:"user"`
		State       string    `json:"state"`
		CommitID    string    `json:"commit_id"`
		SubmittedAt time.Time `json:"submitted_at"`
	} `json:"review"`
	MergeGroup struct {
		HeadSHA string `json:"head_sha"`
		HeadRef string `json:"head_ref"`
	} `json:"merge_group"`

	CheckRun struct {
		check
		Name       string `json:"name"`
		CheckSuite check  `json:"check_suite"`
	} `json:"check_run"`
	CheckSuite struct {
		check
		Runs *int `json:"latest_check_runs_count"`
	} `json:"check_suite"`
	RequestedAction struct {
		Identifier string `json:"identifier"`
	} `json:"requested_action"`

	// Of a status.
	ID      int64  `json:"id"`
	SHA     string `json:"sha"`
	Context string `json:"context"`
	State   string `json:"state"`

	// Of a push.
	Ref     string `json:"ref"`
	Before  string `json:"before"`
	After   string `json:"after"`
	Forced  bool   `json:"forced"`
	Commits []struct {
		Message  string   `json:"message"`
		Added    []string `json:"added"`
		Modified []string `json:"modified"`
		Removed  []string `json:"removed"`
	} `json:"commits"`
}

type account struct {
	Login string `json:"login"`
	Type  string `json:"type"`
}

func (a account) isBot() bool { return a.Type == "Bot" }

type repositoryRef struct {
	ID            int64  `json:"id"`
	FullName      string `json:"full_name"`
	DefaultBranch string `json:"default_branch"`
}

type ref struct {
	Ref  string        `json:"ref"`
	SHA  string        `json:"sha"`
	Repo repositoryRef `json:"repo"`
}

// check is what a run and a suite have in common.
type check struct {
	ID          int64     `json:"id"`
	HeadSHA     string    `json:"head_sha"`
	Status      string    `json:"status"`
	Conclusion  string    `json:"conclusion"`
	CompletedAt time.Time `json:"completed_at"`
	App         struct {
		ID int64 `json:"id"`
	} `json:"app"`
}

// wake makes a pull request's task due. A zero time is now.
func (d *delivery) wake(number int, priority store.Priority, due time.Time) error {
	task := state.Task(d.repo.PullTask(number), priority)
	task.Delivery, task.Due = d.id, due
	return d.tx.Wake(task)
}

// signal keeps what only this payload knows, and unless it is quiet wakes the pull request. A pass that is under way will not act.
func (d *delivery) signal(number int, priority store.Priority, s stored.Signal) error {
	s.ID, s.At, s.Sender = d.id, clock.Now(), d.Sender.Login
	if s.Claim != nil {
		s.Claim.HeardAt, s.Claim.At = s.At, d.PullRequest.UpdatedAt
	}
	if err := state.AddSignal(d.tx, d.repo.ID, number, s); err != nil || s.Quiet {
		return err
	}
	return d.wake(number, priority, time.Time{})
}

// interrupt is for news that could stop a merge, and that a read will show.
func (d *delivery) interrupt(pull *stored.PullSummary) error {
	return d.signal(pull.Number, stopping(pull, store.Normal), stored.Signal{})
}

// stopping puts news first if it may have to take something back.
func stopping(known *stored.PullSummary, otherwise store.Priority) store.Priority {
	if known != nil && known.Granted {
		return store.Stop
	}
	return otherwise
}
