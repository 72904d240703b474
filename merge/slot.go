package merge

import (
	"fmt"
	"time"

	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// slot is what a pull request's task waits for in GitHub's limits. When its
// time comes it takes that budget before it reads, so that it does not read in vain.
type slot string

const (
	mergeSlot slot = "merge"
	// readSlot is for a task that was stopped while it read, and may have nothing to merge.
	readSlot slot = "read"
)

// plainPayload replaces a task's payload, which an empty one would keep.
const plainPayload = "-"

func (s slot) need() ratelimit.Need {
	if s == readSlot {
		// The diff, and then the merge or the check run.
		return ratelimit.Need{GraphQL: 1, REST: 2}
	}
	return ratelimit.Need{GraphQL: 1, REST: 1, Writes: 1, Content: 1}
}

func (s slot) await(until time.Time, cause error) store.Again {
	again := store.Again{At: until, Payload: fmt.Sprintf("%s %d", s, until.UnixMilli()), Why: cause.Error()}
	if s == mergeSlot {
		again.Priority = store.Normal
	}
	return again
}

// dueSlot is empty for a task that has none, or that news has woken before its time.
func dueSlot(task store.Task) (s slot) {
	var at int64
	if _, err := fmt.Sscan(task.Payload, &s, &at); err != nil || at > time.Now().UnixMilli() || task.Priority == store.Urgent {
		return ""
	}
	return s
}
