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
	})
	// One that fails alone says nothing of the size.
	if err == nil && !failedAlone {
		c.batchSizes.learn(kind, asked, answered)
	}
	return answers, queries, err
}

var errTooMany = errors.New("the batch is larger than GitHub has lately answered")

// inHalves asks for a range, and for its halves if that fails: GitHub cuts off a query that takes it too long, and would do so every time.
func inHalves[Node any](ctx context.Context, from, to int, ask func(from, to int) ([]answer[Node], error)) ([]answer[Node], error) {
	answers, err := ask(from, to)
	if err == nil || to-from == 1 || NotDone(err) || ctx.Err() != nil {
		return answers, err
	}
	half, failed := (from+to)/2, false
	for _, part := range [][2]int{{from, half}, {half, to}} {
		found, err := inHalves(ctx, part[0], part[1], ask)
		if err != nil {
			// One that fails alone must not hide the others. Two are taken for an outage.
			if part[1]-part[0] > 1 || failed || NotDone(err) {
				return nil, err
			}
			found, failed = []answer[Node]{{err: err}}, true
		}
		answers = slices.Concat(answers, found)
	}
	return answers, nil
}
