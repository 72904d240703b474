// Package scan looks through a change for what a person must see before it
// merges, and keeps secrets out of stored text. It reads only what it is given.
package scan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/reason"
)

const (
	// maxFindings is as many annotations as one write of a check run can carry.
	maxFindings = 50
	// maxPerCode keeps one kind of finding from crowding out the others.
	maxPerCode = 10
)

// Input is a pull request's change and what to hold it against.
type Input struct {
	Diff diff.Diff
	// Bump is nil unless the change is a verified bot's bump.
	Bump *bump.Bump
	// Locks holds the changed lock files, read whole.
	Locks []deps.Edit
	Settings
}

// Pull scans a pull request. Denials come first among the findings.
func Pull(in Input) desk.Scan {
	var r report
	if in.Diff.Truncated {
		r.add(reason.DiffIncomplete, "", 0, "GitHub left files out of the diff, so they were not scanned. Review them, or split the pull request.")
	}
	secrets := search{budget: searchBudget}
	for _, f := range in.Diff.Files {
		r.guard(f.Path, func() { r.secretsIn(f, &secrets) })
		r.guard(f.Path, func() {
			r.paths(f, in)
			r.invisible(f)
			r.installScripts(f)
			var lock deps.Edit
			if i := slices.IndexFunc(in.Locks, func(e deps.Edit) bool { return e.Path == f.Path }); i >= 0 {
				lock = in.Locks[i]
			}
			r.lockedScripts(f, lock)
			r.downloadHosts(f, lock.Before)
			r.unreadable(lock, in.Bump != nil)
			if !f.Whole() && (!f.Binary || in.Bump == nil || !in.IsBumpPath(f)) {
				r.add(reason.DiffIncomplete, f.Path, 0, "The file is binary or too large to be scanned whole. Review it.")
			}
		})
	}
	return desk.Scan{Findings: r.sorted()}
}

// Secrets reports the secrets in a text, each as a denial.
func Secrets(text string) []desk.Finding {
	var r report
	r.guard("", func() { r.secrets(&search{budget: searchBudget}, "", text, func(i int) int { return i + 1 }) })
	return r.sorted()
}

type report struct {
	findings []desk.Finding
	counts   map[reason.Code]int
}

func (r *report) add(code reason.Code, path string, line int, format string, args ...any) {
	if r.counts == nil {
		r.counts = map[reason.Code]int{}
	}
	if r.counts[code]++; r.counts[code] > maxPerCode {
		return
	}
	message := fmt.Sprintf(format, args...)
	r.findings = append(r.findings, desk.Finding{Code: code, Message: message, Deny: code == reason.SecretFound, Path: path, Line: line})
}

// guard turns a panic into a finding. Its value is left out, since it could quote a secret.
func (r *report) guard(path string, check func()) {
	defer func() {
		if recover() != nil {
			r.add(reason.ScannerFailed, path, 0, "The scanner broke before it finished. Review the change, and report this as a bug.")
		}
	}()
	check()
}

func (r *report) sorted() []desk.Finding {
	rank := func(f desk.Finding) int {
		if f.Deny {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(r.findings, func(a, b desk.Finding) int { return cmp.Compare(rank(a), rank(b)) })
	findings := r.findings[:min(len(r.findings), maxFindings)]
	for i := range findings {
		f := &findings[i]
		f.Path = Redact(f.Path)
		if more := r.counts[f.Code] - maxPerCode; more > 0 {
			f.Message += fmt.Sprintf(" %d more of this kind are not listed.", more)
			delete(r.counts, f.Code)
		}
	}
	return findings
}
