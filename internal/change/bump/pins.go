package bump

import (
	"slices"

	"github.com/approvebot/approvebot/internal/change/diff"
)

// Pin is a requirement that a file's changed lines add.
type Pin struct {
	Ecosystem, Name string
	// From and To are versions or ranges. From is empty for a new dependency.
	From, To string
	Indirect bool
}

// settings look like dependencies in a TOML manifest.
var settings = []string{"edition", "resolver", "rust-version", "python", "requires-python"}

// Pins reads the changed lines of a manifest, or of a lock file that only repeats one.
func Pins(f diff.File) (pins []Pin) {
	ecosystem := fileEcosystem(f)
	// Maven's lines give an artifact without its group.
	if ecosystem == "maven" {
		return nil
	}
	found, _ := declared(f, manifestSyntax[ecosystem])
	for _, v := range found {
		if v.like.name == f.Path || (ecosystem == "cargo" || ecosystem == "pip") && slices.Contains(settings, v.like.name) {
			continue
		}
		for _, to := range v.added[:min(len(v.added), maxEntries)] {
			if !slices.Contains(v.removed, to) {
				pins = append(pins, Pin{ecosystem, v.like.name, Replaced(to, v.removed, ecosystem), to, v.like.indirect})
			}
		}
	}
	return pins
}
