package sources

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/git-pkgs/purl"

	"github.com/approvebot/approvebot/internal/release"
)

const (
	// MaxBatch is the most releases that OSV takes in one request.
	MaxBatch = 1000
	// maxAdvisories bounds what one release may have, and maxPages the requests that list them.
	maxAdvisories = 2000
	maxPages      = 100
	// batchTime bounds all the requests for one batch.
	batchTime = 15 * time.Second
)

// Question is a release, with the advisories that it had when last asked. Those are fetched again only if they changed.
type Question struct {
	ID    release.ID
	Known []release.Advisory
}

// Answer lists a release's advisories by id. With Err it is not whole, and holds what was known and what could be learnt.
type Answer struct {
	Advisories []release.Advisory
	Err        error
}

// Advisories asks OSV about at most MaxBatch releases, and answers in their order. One bad record fails only the releases that it affects.
func (c *Client) Advisories(ctx context.Context, questions []Question) []Answer {
	ctx, cancel := context.WithTimeout(ctx, batchTime)
	defer cancel()
	listings := make([]*listing, len(questions))
	for i, q := range questions {
		listings[i] = &listing{Question: q}
	}
	c.list(ctx, listings)
	records := c.fetchChanged(ctx, listings)
	answers := make([]Answer, len(listings))
	for i, l := range listings {
		answers[i] = l.answer(records)
	}
	return answers
}

// listing gathers the pages of ids for one release.
type listing struct {
	Question
	stubs     []stub
	pageToken string
	err       error
}

type stub struct {
	ID       string
	Modified time.Time
}

type osvPackage struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
}

type query struct {
	Package   osvPackage `json:"package"`
	Version   string     `json:"version"`
	PageToken string     `json:"page_token,omitempty"`
}

func (l *listing) query() query {
	q := query{osvPackage{purl.EcosystemToOSV(purlType(l.ID)), l.ID.Name}, l.ID.Version, l.pageToken}
	if l.ID.Ecosystem == "gomod" {
		q.Version = strings.TrimPrefix(q.Version, "v")
	}
	return q
}

func (c *Client) list(ctx context.Context, open []*listing) {
	for range maxPages {
		c.listPage(ctx, open)
		open = slices.DeleteFunc(slices.Clone(open), func(l *listing) bool { return l.err != nil || l.pageToken == "" })
		if len(open) == 0 {
			return
		}
	}
	fail(open, fmt.Errorf("the answer has over %d pages", maxPages))
}

func fail(listings []*listing, err error) {
	for _, l := range listings {
		l.err = err
	}
}

var advisoryID = regexp.MustCompile(`^\w[\w.:-]{0,99}$`)

type result struct {
	Vulns         []stub
	NextPageToken string `json:"next_page_token"`
}

func (c *Client) listPage(ctx context.Context, listings []*listing) {
	results, err := c.queryBatch(ctx, listings)
	if half := len(listings) / 2; half > 0 && answered(err, http.StatusBadRequest) {
		// OSV refuses a whole batch for one query, which must not hold up the other releases for good.
		c.listPage(ctx, listings[:half])
		c.listPage(ctx, listings[half:])
		return
	}
	if err != nil {
		fail(listings, err)
		return
	}
	for i, l := range listings {
		switch r := results[i]; {
		case r == nil || slices.ContainsFunc(r.Vulns, func(s stub) bool { return !advisoryID.MatchString(s.ID) }):
			l.err = errors.New("the result is malformed")
		case len(l.stubs)+len(r.Vulns) > maxAdvisories:
			l.err = fmt.Errorf("the answer lists over %d advisories", maxAdvisories)
		default:
			l.stubs, l.pageToken = append(l.stubs, r.Vulns...), r.NextPageToken
		}
	}
}

func (c *Client) queryBatch(ctx context.Context, listings []*listing) ([]*result, error) {
	var request struct {
		Queries []query `json:"queries"`
	}
	for _, l := range listings {
		request.Queries = append(request.Queries, l.query())
	}
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	answer, err := call[struct{ Results []*result }](ctx, c, c.osv+"/v1/querybatch", body)
	if err == nil && len(answer.Results) != len(listings) {
		err = fmt.Errorf("the answer has %d results for %d queries", len(answer.Results), len(listings))
	}
	return answer.Results, err
}

// unchanged returns the advisory as it was known, if that is still how it reads.
func (l *listing) unchanged(s stub) (release.Advisory, bool) {
	i := slices.IndexFunc(l.Known, func(a release.Advisory) bool { return a.ID == s.ID })
	if i < 0 || s.Modified.IsZero() || !l.Known[i].Modified.Equal(s.Modified) {
		return release.Advisory{}, false
	}
	return l.Known[i], true
}

func (l *listing) answer(records map[string]*fetched) Answer {
	byID, err := map[string]release.Advisory{}, l.err
	var withdrawn []string
	for _, s := range l.stubs {
		if known, same := l.unchanged(s); same {
			byID[s.ID] = known
			continue
		}
		switch f := records[s.ID]; {
		case f.err != nil:
			err = f.err
			if isMalwareID(s.ID) {
				// The id says enough to stop it.
				byID[s.ID] = release.Advisory{ID: s.ID, Malware: true}
			}
		case !f.Withdrawn.IsZero():
			withdrawn = append(withdrawn, s.ID)
		default:
			byID[s.ID] = f.about(l.ID, s.Modified)
		}
	}
	var answer Answer
	if err != nil {
		answer.Err = fmt.Errorf("asking OSV about %s: %w", l.ID, err)
		for _, known := range l.Known {
			if _, newer := byID[known.ID]; !newer && !slices.Contains(withdrawn, known.ID) {
				byID[known.ID] = known
			}
		}
	}
	for _, advisory := range byID {
		answer.Advisories = append(answer.Advisories, advisory)
	}
	slices.SortFunc(answer.Advisories, func(a, b release.Advisory) int { return strings.Compare(a.ID, b.ID) })
	return answer
}
