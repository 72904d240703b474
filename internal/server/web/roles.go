package web

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
)

// Someone with no role anywhere may be able to sign in, and each role costs a request from the budget
// that merges need. These bound what looking at pages can spend.
const (
	lookupsPerView     = 100
	lookupsInParallel  = 8
	lookupTimeout      = 5 * time.Second
	personListsPerHour = 1000
	// Members, who were lately seen to have a role somewhere, share an allowance that nobody else can spend.
	memberListsPerHour   = 2000
	strangerListsPerHour = 500
	memberFor            = 24 * time.Hour
	// trialsPerHour are a person's own, so that they can show a role when strangers have spent the rest.
	trialsPerHour      = 40
	personPagesPerHour = 240
	aheadPerHour       = 6
	// refusalsPerHour bounds forms sent without the role, which no page offers and which each ask GitHub afresh.
	refusalsPerHour = 120
	maxPeople       = 2000

	// A role is asked for again after freshFor. A list of many repositories takes
	// freshPerRepo for each, up to longestFresh, so that it fits a person's allowance.
	freshFor     = time.Minute
	freshPerRepo = 4 * time.Second
	longestFresh = time.Hour
)

// roleCache remembers roles for viewing. Deciding never uses it.
type roleCache struct {
	ask                func(context.Context, stored.Repo, string) (policy.Role, error)
	now                func() time.Time
	members, strangers *rate.Limiter
	// people keeps those who come back, however many others come once.
	people *lru.TwoQueueCache[string, *person]
}

type person struct {
	lists, trials, pages, refusals, ahead *rate.Limiter
	// mu is held while asking, so that two tabs do not ask the same thing.
	mu          sync.Mutex
	roles       map[int64]knownRole
	memberUntil time.Time
}

// rank lets a member's lookups pass a backlog of merges. Anyone else's may do so a few times, to show a role.
func (p *person) rank(now time.Time, forMembers ratelimit.Priority) ratelimit.Priority {
	if now.Before(p.memberUntil) || p.ahead.AllowN(now, 1) {
		return forMembers
	}
	return ratelimit.Status
}

// learn takes only triage and above for membership, since on a public repository everybody has read.
func (p *person) learn(id int64, known knownRole) {
	if p.roles[id] = known; known.role.AtLeast(policy.RoleTriage) {
		p.memberUntil = known.at.Add(memberFor)
	}
}

type knownRole struct {
	role policy.Role
	at   time.Time
}

// repoFinder returns nil for a repository that the App does not know.
type repoFinder func(id int64) (*stored.Repo, error)

// hourly lets half of an hour's allowance be spent at once.
func hourly(n int) *rate.Limiter { return rate.NewLimiter(rate.Every(time.Hour/time.Duration(n)), n/2) }

func newRoleCache(ask func(context.Context, stored.Repo, string) (policy.Role, error)) *roleCache {
	people, _ := lru.New2Q[string, *person](maxPeople) // the size is valid
	return &roleCache{ask: ask, now: clock.Now, members: hourly(memberListsPerHour), strangers: hourly(strangerListsPerHour), people: people}
}

// lock returns a person whose mu the caller must unlock.
func (c *roleCache) lock(login string) *person {
	login = strings.ToLower(login)
	p, known := c.people.Get(login)
	if !known {
		p = &person{
			lists: hourly(personListsPerHour), trials: hourly(trialsPerHour), pages: hourly(personPagesPerHour), refusals: hourly(refusalsPerHour),
			ahead: hourly(aheadPerHour), roles: map[int64]knownRole{},
		}
		c.people.Add(login, p)
	}
	p.mu.Lock()
	return p
}

// spend takes one lookup for a list, and charges the person only if it is granted.
func (c *roleCache) spend(p *person, now time.Time) bool {
	if p.lists.TokensAt(now) < 1 {
		return false
	}
	shared := c.strangers
	if now.Before(p.memberUntil) {
		shared = c.members
	}
	return (shared.AllowN(now, 1) || p.trials.AllowN(now, 1)) && p.lists.AllowN(now, 1)
}

// forget drops a person's roles, and leaves what they have spent.
func (c *roleCache) forget(login string) {
	p := c.lock(login)
	defer p.mu.Unlock()
	clear(p.roles)
}

// refused notes that a person tried something without the role for it.
func (c *roleCache) refused(login string) {
	p := c.lock(login)
	defer p.mu.Unlock()
	p.refusals.ReserveN(c.now(), 1)
}

func (c *roleCache) refusedTooOften(login string) bool {
	p := c.lock(login)
	defer p.mu.Unlock()
	return p.refusals.TokensAt(c.now()) < 1
}

func (c *roleCache) lookUp(ctx context.Context, login string, id int64, find repoFinder) (knownRole, error) {
	known := knownRole{at: c.now()}
	repo, err := find(id)
	if err != nil || repo == nil {
		return known, err
	}
	// GitHub still answers for an archived repository, and may never again for one that the App has lost.
	if known.role, err = c.ask(ctx, *repo, login); repo.Active {
		return known, err
	}
	return known, nil
}

// one returns the role in one repository. It has an allowance of its own, so that a link from a check run works when lists are spent.
func (c *roleCache) one(ctx context.Context, login string, id int64, find repoFinder) (policy.Role, error) {
	p := c.lock(login)
	defer p.mu.Unlock()
	if known := p.roles[id]; c.now().Sub(known.at) < freshFor {
		return known.role, nil
	}
	if !p.pages.AllowN(c.now(), 1) {
		return "", reason.RateLimited.Refuse("This cannot be shown yet: your role has been looked up too often. Try again in a minute.")
	}
	known, err := c.lookUp(ratelimit.WithPriority(ctx, p.rank(c.now(), ratelimit.Click)), login, id, find)
	if err != nil {
		return "", err
	}
	p.learn(id, known)
	return known.role, nil
}

// many returns the roles that are known after at most limit questions to GitHub, and whether that is all of them.
func (c *roleCache) many(ctx context.Context, login string, ids []int64, limit int, find repoFinder) (roles map[int64]policy.Role, complete bool) {
	p := c.lock(login)
	defer p.mu.Unlock()
	now, fresh := c.now(), min(max(freshFor, time.Duration(len(ids))*freshPerRepo), longestFresh)
	due := slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return now.Sub(p.roles[id].at) < fresh })
	slices.SortStableFunc(due, func(a, b int64) int { return p.roles[a].at.Compare(p.roles[b].at) })
	due = due[:min(len(due), limit)]

	ctx, cancel := context.WithTimeout(ratelimit.WithPriority(ctx, p.rank(now, ratelimit.Button)), lookupTimeout)
	defer cancel()
	answers := make([]knownRole, len(due))
	var group errgroup.Group
	group.SetLimit(lookupsInParallel)
	for i, id := range due {
		if ctx.Err() != nil || !c.spend(p, now) {
			break
		}
		group.Go(func() (err error) {
			if answers[i], err = c.lookUp(ctx, login, id, find); err != nil {
				answers[i] = knownRole{}
			}
			return nil
		})
	}
	_ = group.Wait() // a role that could not be had stays unknown, which shows nothing
	for i, answer := range answers {
		if !answer.at.IsZero() {
			p.learn(due[i], answer)
		}
	}

	roles, complete = make(map[int64]policy.Role, len(ids)), true
	for _, id := range ids {
		// An answer stands in for as long again while it is renewed, so that rows do not flicker.
		if known := p.roles[id]; now.Sub(known.at) < 2*fresh {
			roles[id] = known.role
		} else {
			complete = false
		}
	}
	return roles, complete
}
