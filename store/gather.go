package store

import "context"

// maxGroup bounds how many callers share a commit or a round trip.
const maxGroup = 128

// serve hands the callers that wait in a queue to work, a group at a time.
func serve[T any](queue <-chan T, closing <-chan struct{}, work func([]T)) {
	for {
		select {
		case first := <-queue:
			work(gather(queue, []T{first}))
		case <-closing:
			return
		}
	}
}

// gather adds the callers that wait now.
func gather[T any](queue <-chan T, group []T) []T {
	for len(group) < maxGroup {
		select {
		case next := <-queue:
			group = append(group, next)
		default:
			return group
		}
	}
	return group
}

// enqueue returns once the queue's server has taken the caller on.
func enqueue[T any](ctx context.Context, queue chan<- T, closing <-chan struct{}, caller T) error {
	if queue == nil {
		return errClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case queue <- caller:
		return nil
	case <-closing:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// signal fills a channel that has room for one, unless it is full.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
