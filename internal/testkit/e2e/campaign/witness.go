package campaign

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/e2e/judge"
)

// witness gathers the judge's evidence as it arises, since the simulator keeps no bodies and only its latest deliveries.
type witness struct {
	github *fixtures.GitHub

	mu           sync.Mutex
	seen         judge.Evidence
	requests     int
	lastDelivery int64
	// statuses counts webhooks by their answer.
	statuses map[int]int
	// nodes has the pull requests by their id in GraphQL.
	nodes map[string]judge.Pull
}

var pullNodeID = regexp.MustCompile(`"PR_\w+"`)

func newWitness(github *fixtures.GitHub, duringRead func(judge.Pull)) *witness {
	w := &witness{github: github, statuses: map[int]int{}, nodes: map[string]judge.Pull{}, seen: judge.Evidence{
		Reads: map[judge.Pull][]judge.Call{}, Merges: map[judge.Pull][]judge.Call{}, Acknowledged: map[judge.Answer]time.Time{},
		Heard: map[fixtures.Event]time.Time{}, Policies: map[string]judge.Policy{}, Sizes: map[string]string{}, Writers: []string{approver, reviewer, developer}, App: github.App().Login,
		Bans: map[judge.Pull]judge.Ban{},
	}}
	github.Observe(func(x fixtures.Exchange) {
		call := judge.Call{AsOf: x.AsOf, Arrived: x.Time, Acted: time.Now()}
		pull, isRead := readPull(x)
		if isRead {
			duringRead(pull)
		}
		call.Answered = time.Now()
		w.note(func(e *judge.Evidence) {
			switch w.requests++; {
			case isRead:
				e.Reads[pull] = append(e.Reads[pull], call)
				w.nodes[string(pullNodeID.Find(x.ResponseBody))] = pull
			case x.Route == fixtures.RouteMerge:
				pull = mergedPull(x.Request)
				e.Merges[pull] = append(e.Merges[pull], call)
			case bytes.Contains(x.Body, []byte("enqueuePullRequest")):
				pull = w.nodes[string(pullNodeID.Find(x.Body))]
				e.Merges[pull] = append(e.Merges[pull], call)
			}
		})
	})
	return w
}

func (w *witness) note(change func(*judge.Evidence)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.seen)
}

// readPull recognises a good answer to the query that a decision rests on.
func readPull(x fixtures.Exchange) (judge.Pull, bool) {
	var query struct {
		Variables struct {
			Owner, Name string
			Number      int
		}
	}
	if x.Status != http.StatusOK || x.Faulted || x.Limited || !bytes.Contains(x.Body, []byte("query PullRequest(")) || json.Unmarshal(x.Body, &query) != nil {
		return judge.Pull{}, false
	}
	return judge.Pull{Repo: query.Variables.Owner + "/" + query.Variables.Name, Number: query.Variables.Number}, true
}

func mergedPull(request fixtures.Request) judge.Pull {
	repo, rest, _ := strings.Cut(strings.TrimPrefix(request.Path, "/repos/"), "/pulls/")
	number, _ := strconv.Atoi(strings.TrimSuffix(rest, "/merge"))
	return judge.Pull{Repo: repo, Number: number}
}

func (w *witness) follow(ctx context.Context) {
	for {
		select {
		case <-time.After(time.Second):
			w.collect()
			w.github.ResetRequests()
		case <-ctx.Done():
			return
		}
	}
}

func (w *witness) collect() {
	deliveries := w.github.Deliveries()
	w.note(func(e *judge.Evidence) {
		for _, d := range deliveries {
			if d.ID <= w.lastDelivery {
				continue
			}
			w.lastDelivery = d.ID
			if w.statuses[d.Status]++; d.Status/100 != 2 {
				continue
			}
			at := d.Time.Add(d.Duration)
			if d.Action == "requested_action" || d.Action == "submitted" {
				keepFirst(e.Acknowledged, answerIn(d), at)
			}
			if judge.Binds(strings.TrimSuffix(d.Event+"."+d.Action, "."), d.Cause()) {
				keepFirst(e.Heard, d.Cause(), at)
			}
		}
	})
}

func keepFirst[K comparable](times map[K]time.Time, key K, at time.Time) {
	if first, known := times[key]; !known || at.Before(first) {
		times[key] = at
	}
}

func answerIn(d fixtures.Delivery) judge.Answer {
	var payload struct {
		Sender struct{ Login string }
		Review struct{ ID int64 }
		Button struct{ Identifier string } `json:"requested_action"`
	}
	if err := json.Unmarshal(d.Body(), &payload); err != nil {
		panic(err)
	}
	if payload.Review.ID != 0 {
		return judge.Answer{Review: payload.Review.ID}
	}
	return judge.Answer{Sender: payload.Sender.Login, Button: payload.Button.Identifier}
}

// refusals counts the webhooks that the App could not record.
func (w *witness) refusals() int {
	w.collect()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.statuses[http.StatusServiceUnavailable]
}

// evidence ends the gathering.
func (w *witness) evidence() judge.Evidence {
	w.collect()
	w.mu.Lock()
	defer w.mu.Unlock()
	evidence := w.seen
	evidence.Bans = maps.Clone(evidence.Bans)
	evidence.History = w.github.History()
	// Requests that were hanging may still be answered.
	w.seen.Reads, w.seen.Merges = map[judge.Pull][]judge.Call{}, map[judge.Pull][]judge.Call{}
	return evidence
}
