package ratelimit

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"time"
)

// places are stored as packed integers, about 20 bytes each, since replicas rewrite the state for every request.
type places []place

const placeFields = 5 + budgetCount

func (ps places) MarshalText() ([]byte, error) {
	var packed []byte
	var last int64
	for _, p := range ps {
		due := p.due.Milliseconds()
		for _, n := range [placeFields]int64{
			p.Repo, int64(p.Number), int64(p.round), int64(p.budget), due - last,
			int64(p.need[rest]), int64(p.need[graphql]), int64(p.need[writes]), int64(p.need[content]),
		} {
			packed = binary.AppendVarint(packed, n)
		}
		last = due
	}
	return base64.RawStdEncoding.AppendEncode(nil, packed), nil
}

var errDamagedLine = errors.New("the line of waiters is damaged")

func (ps *places) UnmarshalText(text []byte) error {
	packed, err := base64.RawStdEncoding.AppendDecode(nil, text)
	var due instant
	for err == nil && len(packed) > 0 {
		var f [placeFields]int64
		for i := range f {
			var size int
			if f[i], size = binary.Varint(packed); size <= 0 {
				return errDamagedLine
			}
			packed = packed[size:]
		}
		if f[3] < 0 || f[3] >= meterCount {
			return errDamagedLine
		}
		due += instant(f[4]) * time.Millisecond
		*ps = append(*ps, place{Waiter{f[0], int(f[1])}, int(f[2]), tokens{int(f[5]), int(f[6]), int(f[7]), int(f[8])}, int(f[3]), due})
	}
	return err
}
