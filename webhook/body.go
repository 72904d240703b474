package webhook

import (
	"bytes"
	"container/list"
	"errors"
	"io"
	"net/http"
	"sync"
)

const (
	// A body is held in chunks, so that it takes only the memory that it has sent. Most deliveries fit in one.
	chunkSize = 32 << 10
	// maxUnverified has room for two of GitHub's largest deliveries at once.
	maxUnverified = 2*maxBody + 2<<20
)

// unverified holds the bodies of every handler in the process until their signatures are checked.
var unverified = bodies{room: maxUnverified / chunkSize}

type chunk = [chunkSize]byte

var spareChunks = sync.Pool{New: func() any { return new(chunk) }}

// bodies bounds the memory that strangers can fill. When it is full, the sender
// who has gone longest without filling a chunk loses its place, so nobody waits.
type bodies struct {
	mu sync.Mutex
	// room counts the chunks that are free.
	room int
	// arriving holds each *body, the slowest first.
	arriving list.List
}

type body struct {
	// interrupt ends a read that is blocked.
	interrupt func()
	// The rest is guarded by bodies.mu. full leaves out the chunk that is being filled, and place is nil once it is lost.
	full  []*chunk
	place *list.Element
}

// read reads a body to its end, and gives it to use if it is signed. use must not keep the bytes.
func (bs *bodies) read(from io.Reader, interrupt func(), signature *signature, use func([]byte) error) error {
	b := &body{interrupt: interrupt}
	bs.enter(b)
	last := spareChunks.Get().(*chunk)
	defer func() { spareChunks.Put(last) }()
	from = io.TeeReader(from, signature)
	n, err := io.ReadFull(from, last[:])
	for err == nil && bs.extend(b, last) {
		last = spareChunks.Get().(*chunk)
		n, err = io.ReadFull(from, last[:])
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

func (bs *bodies) enter(b *body) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	bs.takeRoom()
	b.place = bs.arriving.PushBack(b)
}

// extend keeps a filled chunk and makes room for another, unless the body has lost its place.
func (bs *bodies) extend(b *body, filled *chunk) bool {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if b.place == nil {
		return false
	}
	bs.arriving.MoveToBack(b.place)
	bs.takeRoom()
	b.full = append(b.full, filled)
	return true
}

// takeRoom never comes to the caller's own body, which is the last and is smaller than the whole.
func (bs *bodies) takeRoom() {
	if bs.room == 0 {
		slowest := bs.arriving.Front().Value.(*body)
		recycle(bs.remove(slowest))
		slowest.interrupt()
	}
	bs.room--
}

func (bs *bodies) leave(b *body) (full []*chunk, kept bool) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if b.place == nil {
		return nil, false
	}
	return bs.remove(b), true
}

func (bs *bodies) remove(b *body) (full []*chunk) {
	bs.arriving.Remove(b.place)
	bs.room += len(b.full) + 1
	full, b.full, b.place = b.full, nil, nil
	return full
}

func recycle(chunks []*chunk) {
	for _, c := range chunks {
		spareChunks.Put(c)
	}
}
