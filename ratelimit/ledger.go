package ratelimit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Ledger stores each installation's state where all replicas can reach it.
type Ledger interface {
	// Update atomically replaces the state, nil at first, with what change
	// returns. It may run change more than once; the last run counts.
	// Calls for one installation can come at the same time.
	Update(ctx context.Context, installation int64, change func(state []byte) ([]byte, error)) error
}

const stateVersion = 1

var errNewerState = errors.New("a newer release wrote it; upgrade this one")

// update runs change on the installation's state, brought up to the present.
func (l *Limiter) update(ctx context.Context, installation int64, change func(*state)) error {
	if l.config.Ledger == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		s := l.states[installation]
		if s == nil {
			s = &state{Version: stateVersion}
			l.states[installation] = s
		}
		s.advance(l.config)
		change(s)
		return nil
	}
	err := l.config.Ledger.Update(ctx, installation, func(stored []byte) ([]byte, error) {
		s, err := l.reuse(installation, stored)
		if err != nil {
			return nil, err
		}
		s.advance(l.config)
		change(s)
		encoded, err := json.Marshal(s)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.written[installation] = written{s, string(encoded)}
		return encoded, err
	})
	if err != nil {
		return fmt.Errorf("rate limit state of installation %d: %w", installation, err)
	}
	return nil
}

// written is a state as this replica last gave it to the ledger.
type written struct {
	state   *state
	encoded string
}

// reuse spares the decoding if no other replica has written since.
func (l *Limiter) reuse(installation int64, stored []byte) (*state, error) {
	l.mu.Lock()
	last := l.written[installation]
	delete(l.written, installation)
	l.mu.Unlock()
	if len(stored) > 0 && last.encoded == string(stored) {
		return last.state, nil
	}
	return l.decode(stored)
}

func (l *Limiter) decode(stored []byte) (*state, error) {
	if len(stored) == 0 {
		return &state{Version: stateVersion}, nil
	}
	s := &state{}
	err := json.Unmarshal(stored, s)
	switch {
	case s.Version > stateVersion:
		return nil, errNewerState
	case err != nil || s.Version != stateVersion:
		// An error would last for ever. Sitting out the minute's window heals.
		s = &state{Version: stateVersion, Pause: pause{Closed: []closure{{Until: instantOf(l.config.now()) + time.Minute, Budget: secondaryName}}}}
	}
	return s, nil
}

// Snapshot exports the state held in memory, by installation, so that it can
// outlast a restart. With a Ledger it is empty.
func (l *Limiter) Snapshot() map[int64][]byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	snapshot := make(map[int64][]byte, len(l.states))
	for installation, s := range l.states {
		snapshot[installation], _ = json.Marshal(s) // only finite numbers and strings
	}
	return snapshot
}

// Restore loads a Snapshot before the Limiter is used. Requests that were in
// flight count as spent. A damaged entry pauses its installation for a minute.
func (l *Limiter) Restore(snapshot map[int64][]byte) error {
	if l.config.Ledger != nil && len(snapshot) > 0 {
		return errors.New("rate limit state is in the ledger, so a snapshot cannot be restored")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var failures []error
	for installation, stored := range snapshot {
		s, err := l.decode(stored)
		if err != nil {
			failures = append(failures, fmt.Errorf("rate limit state of installation %d: %w", installation, err))
			continue
		}
		for i := range s.Leases {
			s.Leases[i].Expires = min(s.Leases[i].Expires, instantOf(l.config.now()))
		}
		l.states[installation] = s
	}
	return errors.Join(failures...)
}
