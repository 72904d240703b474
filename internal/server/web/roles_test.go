package web

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state/stored"
)

func anyRepo(id int64) (*stored.Repo, error) { return &stored.Repo{ID: id, Active: true}, nil }

func countingCache() (cache *roleCache, asked *atomic.Int64, now *time.Time) {
	asked, now = new(atomic.Int64), new(time.Now())
	cache = newRoleCache(func(context.Context, stored.Repo, string) (policy.Role, error) {
		asked.Add(1)
		return policy.RoleWrite, nil
	})
	cache.now = func() time.Time { return *now }
	return cache, asked, now
}

func TestLookingAtAThousandRepositoriesHasABoundedCost(t *testing.T) {
	cache, asked, now := countingCache()
	ids := make([]int64, 1000)
	for i := range ids {
		ids[i] = int64(i + 1)
	}
	view := func(login string, times int, want int64) (complete bool) {
		t.Helper()
		for range times {
			_, complete = cache.many(t.Context(), login, ids, lookupsPerView, anyRepo)
		}
		if asked.Load() != want {
			t.Fatalf("after the views of %s, GitHub was asked %d times, want %d", login, asked.Load(), want)
		}
		return complete
	}
	view("first", 1, 100)
	view("first", 20, 500)
	view("second", 20, 1000)
	view("third", 20, 1270)
	if role, err := cache.one(t.Context(), "fourth", 7, anyRepo); role != policy.RoleWrite {
		t.Errorf("a single page after the lists were spent: %q, %v", role, err)
	}
	*now = now.Add(31 * time.Minute)
	if !view("first", 20, 1771) {
		t.Error("the roles are still not all known")
	}
}

func TestRolesAreRememberedBriefly(t *testing.T) {
	cache, asked, now := countingCache()
	for _, step := range []struct {
		after time.Duration
		want  int64
	}{{0, 1}, {59 * time.Second, 1}, {2 * time.Second, 2}} {
		*now = now.Add(step.after)
		if _, err := cache.one(t.Context(), "writer", 1, anyRepo); err != nil || asked.Load() != step.want {
			t.Fatalf("after %s more: asked %d times, want %d; %v", step.after, asked.Load(), step.want, err)
		}
	}
	*now = now.Add(2 * time.Minute)
	if roles, complete := cache.many(t.Context(), "writer", []int64{1}, 0, anyRepo); complete || len(roles) > 0 {
		t.Errorf("an old answer was used: %v", roles)
	}
}

func TestStrangersCannotBlindMembers(t *testing.T) {
	cache, _, _ := countingCache()
	var forStrangers atomic.Int64
	cache.ask = func(_ context.Context, _ stored.Repo, login string) (policy.Role, error) {
		if login == "operator" || login == "newcomer" {
			return policy.RoleWrite, nil
		}
		forStrangers.Add(1)
		return policy.RoleRead, nil
	}
	ids := make([]int64, 300)
	for i := range ids {
		ids[i] = int64(i + 1)
	}
	seesAll := func(login string) (complete bool) {
		for range 4 {
			_, complete = cache.many(t.Context(), login, ids, lookupsPerView, anyRepo)
		}
		return complete
	}
	for range 2 {
		if _, err := cache.one(t.Context(), "operator", 1, anyRepo); err != nil {
			t.Fatal(err)
		}
	}
	const strangers = 10
	for i := range strangers {
		seesAll(fmt.Sprint("passer-by-", i))
	}
	if got, most := forStrangers.Load(), int64(strangerListsPerHour+strangers*trialsPerHour)/2; got > most {
		t.Errorf("strangers cost %d lookups, want at most %d", got, most)
	}
	for i := range 10 * maxPeople {
		cache.forget(fmt.Sprint("crowd-", i))
	}
	if !cache.people.Contains("operator") || cache.people.Len() != maxPeople {
		t.Errorf("%d people are remembered; the operator among them: %t", cache.people.Len(), cache.people.Contains("operator"))
	}
	for _, login := range []string{"operator", "newcomer"} {
		if !seesAll(login) {
			t.Errorf("the %s's list is incomplete", login)
		}
	}
}
