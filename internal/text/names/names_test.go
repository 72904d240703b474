package names

import "testing"

func TestMatch(t *testing.T) {
	for _, tc := range []struct {
		pattern, name string
		want          bool
	}{
		{"*", "acme/api", true},
		{"Acme/*", "acme/API", true},
		{"acme/*", "acme-labs/api", false},
		{"acme/api", "acme/api-v2", false},
		{"acme/[", "acme/[", false},
	} {
		if got := Match(tc.pattern, tc.name); got != tc.want {
			t.Errorf("Match(%q, %q) = %v", tc.pattern, tc.name, got)
		}
	}
}

func TestNearest(t *testing.T) {
	known := []string{"method", "settle", "on", "dry_run"}
	for typed, want := range map[string]string{"metohd": "method", "dryRun": "dry_run", "SETTLE": "settle", "colour": "", "if": ""} {
		if got := Nearest(typed, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", typed, got, want)
		}
	}
}
