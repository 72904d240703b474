package github

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/approvebot/approvebot/internal/state/stored"
)

// A smaller batch size is kept this long, and then the full one is tried again.
const batchSizeLife = time.Hour

// batchSizes remembers how many repositories GitHub can answer for, by installation and kind of query.
type batchSizes struct {
	mu    sync.Mutex
	known map[batchKind]batchSize
}

type batchKind struct {
	installation int64
	node         reflect.Type
}

type batchSize struct {
	most  int
	until time.Time
	// proven is the largest batch that was answered whole since the last failure.
	proven int
}

func (b *batchSizes) most(kind batchKind) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if size := b.known[kind]; time.Now().Before(size.until) {
		return size.most
	}
	return BatchSize
}

// learn takes in that a batch was answered in parts of at most some size.
// One failure of a size that has worked is taken for bad luck, or for one heavy repository.
func (b *batchSizes) learn(kind batchKind, asked, answered int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := b.known[kind]
	switch {
	case answered == asked:
		size.proven = max(size.proven, asked)
	case asked <= size.proven:
		size.proven = 0
	default:
		size = batchSize{most: answered, until: time.Now().Add(batchSizeLife)}
	}
	if b.known == nil {
		b.known = map[batchKind]batchSize{}
	}
	b.known[kind] = size
}

// An answer is one repository's part of a batch, or why there is none.
type answer[Node any] struct {
	node *Node
	err  error
}

// batch asks for several repositories, and counts the queries that took.
func batch[Node any](ctx context.Context, c *Client, repos []stored.Repo, cursor string, fields func(i int) string) (answers []answer[Node], queries int, err error) {
	if len(repos) == 0 {
		return nil, 0, nil
	}
	kind := batchKind{repos[0].Installation, reflect.TypeFor[Node]()}
	most, asked, answered, failedAlone := c.batchSizes.most(kind), 0, 0, false
	answers, err = inHalves(ctx, 0, len(repos), func(from, to int) ([]answer[Node], error) {
		if to-from > most {
			return nil, errTooMany
		}
		queries, asked = queries+1, max(asked, to-from)
		found, err := inOneQuery[Node](ctx, c, repos[from:to], cursor, func(i int) string { return fields(from + i) })
		if err == nil {
			answered = max(answered, to-from)
		}
		failedAlone = failedAlone || err != nil && to-from == 1
		return found, err
	}, func() error {
		queries++
		return c.ping(ctx, kind.installation)
	})
	// One that fails alone says nothing of the size.
	if err == nil && !failedAlone {
		c.batchSizes.learn(kind, asked, answered)
	}
	return answers, queries, err
}

var errTooMany = errors.New("the batch is larger than GitHub has lately answered")

// inHalves asks for a range, and for its halves if that fails: GitHub cuts off a query that takes it too long, and would do so every time.
// Any number of parts may fail alone without hiding the others, so only a ping that fails too is taken for an outage.
// With an error come the answers from before it.
func inHalves[Node any](ctx context.Context, from, to int, ask func(from, to int) ([]answer[Node], error), ping func() error) ([]answer[Node], error) {
	final := func(err error) bool { return err == nil || NotDone(err) || ctx.Err() != nil }
	answers, err := ask(from, to)
	if final(err) {
		return answers, err
	}
	if to-from == 1 {
		if err := ping(); err != nil {
			return nil, err
		}
		// The first failure may have been bad luck.
		if answers, err = ask(from, to); final(err) {
			return answers, err
		}
		return []answer[Node]{{err: err}}, nil
	}
	half := (from + to) / 2
	left, err := inHalves(ctx, from, half, ask, ping)
	if err != nil {
		return left, err
	}
	right, err := inHalves(ctx, half, to, ask, ping)
	return slices.Concat(left, right), err
}

// ping asks GitHub's GraphQL API for next to nothing.
func (c *Client) ping(ctx context.Context, installation int64) error {
	_, err := Query[struct{}](ctx, c, installation, "query Ping { rateLimit { remaining } }", struct{}{}, nil)
	return err
}
