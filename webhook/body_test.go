package webhook

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/approvebot/approvebot/fixtures"
)

// A sender writes a body as slowly as a test likes.
type sender struct {
	*io.PipeWriter
	result chan error
}

func (bs *bodies) send(t *testing.T, whole []byte) sender {
	from, to := io.Pipe()
	s := sender{to, make(chan error, 1)}
	go func() {
		s.result <- bs.read(from, int64(len(whole)), func() { to.Close() }, parseSignature(fixtures.Sign("secret", whole), []string{"secret"}), func(got []byte) error {
			if !bytes.Equal(got, whole) {
				t.Error("the body changed on its way")
			}
			return nil
		})
	}()
	return s
}

// write returns once the reader has taken all of it.
func (s sender) write(part []byte) { _, _ = s.Write(part) }

func (s sender) finish(rest []byte) error {
	s.write(rest)
	s.Close()
	return <-s.result
}

func TestTheSenderWhoMakesTheLeastProgressLosesItsPlace(t *testing.T) {
	bs, body := &bodies{room: 7}, bytes.Repeat([]byte("0123456789"), chunkSize/4)
	steady := bs.send(t, body)
	steady.write(body[:1])
	trickling := bs.send(t, body)
	trickling.write(body[:chunkSize+1])
	steady.write(body[1 : chunkSize+1])
	trickling.write(body[chunkSize+1 : chunkSize+2])

	if err := bs.send(t, body).finish(body); err != nil {
		t.Errorf("the fast sender got %v", err)
	}
	if err := trickling.finish(body[chunkSize+2:]); !errors.Is(err, errTooSlow) {
		t.Errorf("the trickling sender got %v", err)
	}
	if err := steady.finish(body[chunkSize+1:]); err != nil {
		t.Errorf("the oldest sender, who made progress, got %v", err)
	}
	if bs.room != 7 || bs.arriving.Len() > 0 {
		t.Errorf("%d chunks are free, and %d bodies are left", bs.room, bs.arriving.Len())
	}
}

func TestASenderWhoWaitsForRoomIsNotTakenForSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bs, body := &bodies{room: 4}, bytes.Repeat([]byte("0123456789"), chunkSize/4)
		waiting, other := bs.send(t, body), bs.send(t, body)
		waiting.write(body[:1])
		other.write(body[:chunkSize+1])
		waiting.write(body[1:chunkSize])
		time.Sleep(slowAfter / 2)
		other.write(body[chunkSize+1 : 2*chunkSize+1])
		if err := waiting.finish(body[chunkSize:]); err != nil {
			t.Errorf("the sender who waited got %v", err)
		}
		if err := other.finish(body[2*chunkSize+1:]); !errors.Is(err, errTooSlow) {
			t.Errorf("the sender who stalled got %v", err)
		}
	})
}

func TestABodyOfAnyLengthComesThroughWhole(t *testing.T) {
	for _, size := range []int{0, 1, chunkSize - 1, chunkSize, chunkSize + 1, 3 * chunkSize} {
		body := bytes.Repeat([]byte("0123456"), size)[:size]
		if err := unverified.send(t, body).finish(body); err != nil {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestABurstOfSendersNeitherDisplacesNorDelaysOneThatKeepsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bs, body := &bodies{room: 20}, bytes.Repeat([]byte("0123456789"), chunkSize/2)
		stalled := make([]sender, 500)
		for i := range stalled {
			stalled[i] = bs.send(t, body)
			go stalled[i].write(body[:chunkSize+1])
			// One after another, so that every run has the same order.
			time.Sleep(time.Microsecond)
		}
		time.Sleep(time.Millisecond)
		began, steady := time.Now(), bs.send(t, body)
		for part := range slices.Chunk(body, chunkSize) {
			steady.write(part)
			time.Sleep(slowAfter / 5)
		}
		if err := steady.finish(nil); err != nil || time.Since(began) > time.Second {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
		time.Sleep(2 * deliveryTimeout)
		for _, s := range stalled {
			_ = s.finish(nil)
		}
		if bs.room != 20 || len(bs.waiting) > 0 {
			t.Errorf("%d chunks are free, and %d bodies wait", bs.room, len(bs.waiting))
		}
	})
}
