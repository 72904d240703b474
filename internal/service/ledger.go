package service

import "context"

// ledger keeps the rate limiter's state in the database, where replicas share it.
type ledger func(context.Context, int64, func([]byte) ([]byte, error)) error

func (update ledger) Update(ctx context.Context, installation int64, change func([]byte) ([]byte, error)) error {
	return update(ctx, installation, change)
}
