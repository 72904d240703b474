package bump

import (
	"cmp"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/deps"
)

// lockedUsage gathers, by lockKey, how the lock files that list direct dependencies use each package.
func lockedUsage(locks []deps.Edit) map[string]Usage {
	usages := map[string]Usage{}
	note := func(name string, u Usage) {
		if old, listed := usages[lockKey(name)]; listed && old.Direct == u.Direct {
			u.Development = u.Development && old.Development
		} else if old.Direct {
			return
		}
		usages[lockKey(name)] = u
	}
	for _, lock := range locks {
		if !lock.After.ListsDirect {
			continue
		}
		for _, p := range lock.After.Packages {
			note(p.Name, Usage{Development: p.Development})
		}
		for _, use := range lock.After.Direct {
			note(use.Name, Usage{Direct: true, Development: use.Development})
		}
	}
	return usages
}

// describeUsage fills in each dependency's Usage from the lock files and the bot's own words.
func (b *Bump) describeUsage(said statements, seen changes, locks []deps.Edit) {
	locked, own := lockedUsage(locks), strings.Split(b.Ecosystem, ",")
	for i := range b.Dependencies {
		d := &b.Dependencies[i]
		key := lockKey(d.Name)
		inLock, isLocked := locked[key]
		moves := slices.Concat(seen.locked[key], slices.DeleteFunc(slices.Clone(seen.manifests), func(m move) bool {
			return m.ecosystem == "" || !m.concerns(d.Name) && (!m.loose || !reaches(m.to, d.To))
		}))
		switch word := said.types[key]; {
		case isLocked && inLock.Direct:
			d.Direct = true
		case word != "":
			d.Direct = word != "indirect"
		default:
			d.Direct = !isLocked && !slices.ContainsFunc(moves, func(m move) bool { return m.indirect })
		}
		d.Development = inLock.Development || developmentType.MatchString(said.types[key])

		if len(moves) > 0 {
			d.Ecosystem = cmp.Or(d.Ecosystem, moves[0].ecosystem)
		}
		// The bump's own word for the ecosystem wins, as "uv" does over its manifest's "pip".
		if at := slices.IndexFunc(own, func(e string) bool { return deps.Registry(e) == deps.Registry(d.Ecosystem) }); at >= 0 {
			d.Ecosystem = own[at]
		} else if d.Ecosystem == "" && len(own) == 1 {
			d.Ecosystem = own[0]
		}
	}
}
