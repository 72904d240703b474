package webhook

import (
	"bytes"
	"cmp"
	"container/list"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// A body is held in chunks, which are reused. Most deliveries fit in one.
	chunkSize = 32 << 10
	// maxUnverified has room for two of GitHub's largest deliveries at once.
	maxUnverified = 2*maxBody + 2<<20
	// A sender that has filled no chunk for this long is slow. Sparing the others
	// also bounds how fast a flood is read, which leaves them the processor.
	slowAfter = 150 * time.Millisecond
	// One that came well after the sender who wants its room is given longer, so that the rest of a flood cannot push it out.
	lateSlowAfter = 3 * time.Second
	// A body that has filled its room gets this many times as much, so that it seldom waits and a stranger must send bytes to hold any.
	growth = 8
	// GitHub has given up on a delivery after this long.
	deliveryTimeout = 10 * time.Second
)

// unverified holds the bodies of every handler in the process until their signatures are checked.
var unverified = bodies{room: maxUnverified / chunkSize}

type chunk = [chunkSize]byte

var spareChunks = sync.Pool{New: func() any { return new(chunk) }}

// bodies bounds the memory that strangers can fill. When it is full, the sender who
// has gone longest without filling a chunk loses its place.
type bodies struct {
	mu sync.Mutex
	// room counts the chunks that are free.
	room int
	// arriving holds each *body that has room, the slowest first.
	arriving list.List
	// waiting holds those that need room. The last is next: the highest in rank, and then the newest.
	// retry looks again for a sender that has become slow.
	waiting []*body
	retry   *time.Timer
}

type body struct {
	began time.Time
	// most is the room that its declared length can need.
	most int
	// interrupt ends a read that is blocked.
	interrupt func()
	// granted answers a request for room.
	granted chan bool

	// The rest is guarded by bodies.mu. held is its room, in chunks.
	full        []*chunk
	held        int
	moved       time.Time
	place       *list.Element
	waits, lost bool
}

// rank puts a body's first chunk first, since most deliveries need no other, and then those furthest along.
func (b *body) rank() int { return cmp.Or(b.held, math.MaxInt) }

// read reads a body of a declared length, or -1, to its end, and gives it to use if it is signed. use must not keep the bytes.
func (bs *bodies) read(from io.Reader, length int64, interrupt func(), signature *signature, use func([]byte) error) error {
	if length < 0 {
		length = maxBody
	}
	b := &body{began: time.Now(), most: int(length/chunkSize) + 1, interrupt: interrupt, granted: make(chan bool, 1)}
	from = io.TeeReader(from, signature)
	var last *chunk
	var n int
	var err error
	for err == nil && bs.extend(b, last) {
		last = spareChunks.Get().(*chunk)
		n, err = io.ReadFull(from, last[:])
	}
	if err != nil {
		defer spareChunks.Put(last)
	}
	full, kept := bs.leave(b)
	defer recycle(full)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case !kept:
		return errTooSlow
	case tooLarge:
		return errTooLarge
	case !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return errNoEvent
	case !signature.valid():
		return errUnsigned
	case len(full) == 0:
		return use(last[:n])
	}
	parts := make([][]byte, 0, len(full)+1)
	for _, c := range full {
		parts = append(parts, c[:])
	}
	return use(bytes.Join(append(parts, last[:n]), nil))
}

// extend takes over a filled chunk, if any, and waits for room for another. It is false if the body has lost its place.
func (bs *bodies) extend(b *body, filled *chunk) bool {
	bs.mu.Lock()
	if b.lost {
		bs.mu.Unlock()
		return false
	}
	if filled != nil {
		b.full = append(b.full, filled)
		bs.progress(b)
	}
	if len(b.full) < b.held {
		bs.mu.Unlock()
		return true
	}
	at, _ := slices.BinarySearchFunc(bs.waiting, b, func(x, y *body) int { return cmp.Or(cmp.Compare(x.rank(), y.rank()), x.began.Compare(y.began)) })
	bs.waiting, b.waits = slices.Insert(bs.waiting, at, b), true
	bs.serve()
	bs.mu.Unlock()
	return <-b.granted
}

func (bs *bodies) progress(b *body) {
	if b.moved = time.Now(); b.place == nil {
		b.place = bs.arriving.PushBack(b)
	}
	bs.arriving.MoveToBack(b.place)
}

// serve gives room to those who wait, as far as there is any or slow senders hold it.
func (bs *bodies) serve() {
	for len(bs.waiting) > 0 {
		next := bs.waiting[len(bs.waiting)-1]
		if more := max(min(growth*next.held, next.most)-next.held, 1); more <= bs.room {
			bs.waiting = bs.waiting[:len(bs.waiting)-1]
			bs.room, next.held, next.waits = bs.room-more, next.held+more, false
			bs.progress(next)
			next.granted <- true
			continue
		}
		switch slowest, reading := bs.slowest(next); {
		case time.Since(bs.waiting[0].began) > deliveryTimeout:
			bs.displace(bs.waiting[0])
		case !reading:
			// All who hold room wait for more, so one of them must go.
			bs.displace(bs.waiting[0])
		case slowest != nil:
			bs.displace(slowest)
		default:
			if bs.retry != nil {
				bs.retry.Stop()
			}
			bs.retry = time.AfterFunc(slowAfter/10, func() {
				bs.mu.Lock()
				defer bs.mu.Unlock()
				bs.serve()
			})
			return
		}
	}
}

// slowest returns the body that must make room for another, or nil if none is slow yet.
// It leaves out those that wait for room, which is not their fault, and reports whether any does not.
func (bs *bodies) slowest(other *body) (_ *body, reading bool) {
	for place := bs.arriving.Front(); place != nil; place = place.Next() {
		b, patience := place.Value.(*body), slowAfter
		if b.began.Sub(other.began) > slowAfter {
			patience = lateSlowAfter
		}
		if reading = reading || !b.waits; !b.waits && time.Since(b.moved) >= patience {
			return b, true
		}
	}
	return nil, reading
}

func (bs *bodies) displace(b *body) {
	recycle(bs.remove(b))
	b.lost = true
	b.interrupt()
	if i := slices.Index(bs.waiting, b); i >= 0 {
		bs.waiting = slices.Delete(bs.waiting, i, i+1)
		b.granted <- false
	}
}

func (bs *bodies) leave(b *body) (full []*chunk, kept bool) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	full = bs.remove(b)
	bs.serve()
	return full, !b.lost
}

func (bs *bodies) remove(b *body) (full []*chunk) {
	if b.place != nil {
		bs.arriving.Remove(b.place)
	}
	bs.room += b.held
	full, b.full, b.held, b.place = b.full, nil, 0, nil
	return full
}

func recycle(chunks []*chunk) {
	for _, c := range chunks {
		spareChunks.Put(c)
	}
}
