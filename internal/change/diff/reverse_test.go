package diff

import (
	"math/rand/v2"
	"testing"
)

func TestUndoingAPatchGivesTheOlderFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() (text []byte) {
		for range random.IntN(40) {
			text = append(text, "ab\n\n\r"[random.IntN(5)])
		}
		return text
	}
	for range 3000 {
		start, end := text(), text()
		before, after := append(append(start[:len(start):len(start)], text()...), end...), append(append(start, text()...), end...)
		f := File{}.WithContents(before, after)
		if got, ok := f.Before(after); f.Patch != "" && (!ok || string(got) != string(before)) {
			t.Fatalf("got %q, want %q, from %q", got, before, f.Patch)
		}
	}
}

func TestAPatchThatDoesNotFitIsNotUndone(t *testing.T) {
	if got, ok := (File{Patch: "@@ -1 +1 @@\n-a\n+b"}).Before([]byte("c\n")); ok {
		t.Errorf("got %q", got)
	}
	if BlobSHA(nil) != emptyBlob {
		t.Error("a blob's name is not Git's")
	}
}
