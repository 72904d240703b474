package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"
	"strings"
)

// A signature is checked against each secret while its body is written to it.
type signature struct {
	claimed []byte
	macs    []hash.Hash
}

// parseSignature returns nil for a header that no body could match.
func parseSignature(header string, secrets []string) *signature {
	digest, found := strings.CutPrefix(header, "sha256=")
	claimed, err := hex.DecodeString(digest)
	if !found || err != nil || len(claimed) != sha256.Size {
		return nil
	}
	s := &signature{claimed: claimed}
	for _, secret := range secrets {
		s.macs = append(s.macs, hmac.New(sha256.New, []byte(secret)))
	}
	return s
}

func (s *signature) Write(p []byte) (int, error) {
	for _, mac := range s.macs {
		mac.Write(p)
	}
	return len(p), nil
}

func (s *signature) valid() bool {
	return slices.ContainsFunc(s.macs, func(mac hash.Hash) bool { return hmac.Equal(mac.Sum(nil), s.claimed) })
}
