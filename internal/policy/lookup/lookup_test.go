package lookup

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

const (
	enabled = "tool_approval: {enabled: true}\n"
	locking = enabled + "dry_run: true\nlocked: [dry_run]\n"
	broken  = "merge: ["
)

func file(text string) stored.PolicyFile {
	if text == "" {
		return stored.PolicyFile{Branch: "main"}
	}
	return stored.PolicyFile{Branch: "main", Path: policy.Paths[0], Text: text, Version: text}
}

// fleet is an owner with one repository that has no file, one that extends, and one on its own.
type fleet struct {
	testing.TB
	*Finder
	db    *store.DB
	repos map[string]*stored.Repo
}

func newFleet(t testing.TB) *fleet {
	db, err := store.Open(t.Context(), dbtest.Location(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	f := &fleet{t, NewFinder(config.Settings{Level: 3, Server: new(config.Server)}), db, map[string]*stored.Repo{}}
	for i, r := range [][2]string{{"bare", ""}, {"extends", "extends: owner\nmerge: {method: merge}"}, {"own", enabled}} {
		own := file(r[1])
		repo := stored.Repo{ID: int64(i + 1), Installation: 1, Name: "acme/" + r[0], Active: true, Policy: &own}
		f.repos[r[0]] = &repo
		f.write(func(tx *store.Tx) error {
			return errors.Join(state.SaveRepo(tx, repo), state.SavePolicy(tx, repo.ID, own))
		})
	}
	return f
}

func (f *fleet) write(change func(*store.Tx) error) {
	if err := f.db.Write(f.Context(), change); err != nil {
		f.Fatal(err)
	}
}

// push stores the owner's file, and names the repositories whose revision that changes.
func (f *fleet) push(text string) (changed []string) {
	f.write(func(tx *store.Tx) error {
		repos, err := f.SaveShared(tx, *f.repos["own"], file(text))
		for _, repo := range repos {
			changed = append(changed, strings.TrimPrefix(repo.Name, "acme/"))
		}
		return err
	})
	return changed
}

func (f *fleet) in(name string) Governing {
	g, err := f.Batch(f.db.Reader(f.Context())).Stored("acme/"+name, f.repos[name])
	if err != nil {
		f.Fatal(err)
	}
	return g
}

func TestAMissingOrBrokenOwnersFileStopsThoseWhoExtendItAndIsNamed(t *testing.T) {
	f := newFleet(t)
	for text, want := range map[string]string{"": "does not exist", broken: "not valid YAML", "extends: owner": "nothing to extend"} {
		f.push(text)
		if g := f.in("extends"); g.Source != "acme/.github/.github/approvebot.yml" || !strings.Contains(g.Broken, want) || !strings.Contains(g.Broken, "acme/extends/") || g.Desk.Rules != nil {
			t.Errorf("%q: got %+v", text, g)
		}
		if g := f.in("own"); g.Broken != "" || !g.Enabled() || g.UsesOwner {
			t.Errorf("%q stops a repository although nothing was ever locked: %+v", text, g)
		}
	}
}

func TestTheLastValidLocksBindUntilTheFileIsMendedOrRemoved(t *testing.T) {
	f := newFleet(t)
	for i, step := range []struct {
		text   string
		locked bool
	}{{locking, true}, {broken, true}, {broken + "x", true}, {enabled, false}, {broken, false}, {locking, true}, {"", false}, {broken, false}} {
		f.push(step.text)
		if g := f.in("own"); g.Policy.DryRun != step.locked || g.Broken != "" || g.UsesOwner != step.locked {
			t.Errorf("step %d: got %+v", i, g)
		}
	}
}

func TestOnlyRepositoriesWhoseRevisionChangesAreReported(t *testing.T) {
	f := newFleet(t)
	for i, step := range []struct {
		text string
		want []string
	}{
		{enabled, nil},
		{"# A comment.\n" + enabled + "tests: []", nil},
		{enabled + "merge: {method: rebase}", []string{"bare"}},
		{locking, []string{"bare", "extends", "own"}},
		{"# A comment.\n" + locking, nil},
		{broken, []string{"bare", "extends"}},
	} {
		if got := f.push(step.text); !slices.Equal(got, step.want) {
			t.Errorf("step %d: got %v, want %v", i, got, step.want)
		}
	}
}

func TestAReplayCombinesTheTextAsItWouldBeInForce(t *testing.T) {
	const (
		permit = `{name: all, expr: "true", action: auto-approve, priority: 9}`
		deny   = `tool_approval: {enabled: true, rules: [{name: no, expr: "true", action: deny}]}`
		lock   = "\nlocked: [tool_approval.rules.no]"
	)
	f := newFleet(t)
	recorded := []policy.Recorded{{Request: desk.Request{Kind: desk.KindSelfMerge, Repo: "acme/own", Scan: &desk.Scan{}}, Verdict: desk.Verdict{Lane: desk.OperatorApprove}}}
	for _, tc := range []struct{ owner, text, want string }{
		{deny, "extends: owner", "deny"},
		{deny, "extends: owner\ntool_approval: {rules: [" + permit + "]}", "auto-approve"},
		{deny + lock, "tool_approval: {enabled: true, rules: [" + permit + "]}", "deny"},
		{"", deny + lock, "deny"},
		// As the owner's file, this lifts the lock and leaves the repository to its own.
		{deny + lock, deny + "\nlocked: []", "<nil>"},
		{deny, "extends: owner\nlocked: [dry_run]", "only the file in the owner's"},
		{"", "extends: owner", "acme/.github/.github/approvebot.yml cannot be used"},
	} {
		f.push(tc.owner)
		var changes []policy.Change
		trial, err := f.Try(f.db.Reader(t.Context()), tc.text)
		if err == nil {
			changes, err = trial.Replay(recorded)
		}
		got := fmt.Sprint(err)
		if len(changes) == 1 {
			got = string(changes[0].Now.Lane)
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func BenchmarkLookingUpARepositoryThatExtends(b *testing.B) {
	f := newFleet(b)
	f.push(policy.Starter + "locked: [releases]")
	batch := f.Batch(f.db.Reader(b.Context()))
	for b.Loop() {
		if g, err := batch.Stored("acme/extends", f.repos["extends"]); err != nil || g.Broken != "" {
			b.Fatal(err, g.Broken)
		}
	}
}
