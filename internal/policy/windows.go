package policy

import (
	"slices"
	"time"

	"github.com/approvebot/approvebot/internal/policy/strictyaml"
)

// Windows are the opening hours and freezes of merging.
type Windows []Window

// Window is either weekly opening hours or one freeze.
type Window struct {
	Days     []Days  `json:"days,omitempty" help:"Days on which the window opens, such as mon, friday or mon-thu. Absent: every day."`
	Hours    *Hours  `json:"hours,omitempty" help:"Opening hours, such as 09:00-17:00. 22:00-06:00 runs into the next day. Absent: all day."`
	Timezone *Zone   `json:"timezone,omitempty" help:"The IANA time zone of this entry, such as Europe/Berlin. Absent: UTC."`
	Freeze   *Freeze `json:"freeze,omitempty" help:"A period without merges, in place of days and hours. It overrides all opening hours."`

	// set tells apart the lists that were joined by and. Each set must have an open window.
	set int
}

// Freeze is a period without merges.
type Freeze struct {
	From Moment  `json:"from" jsonschema:"required" help:"The start, such as 2027-12-20 or 2027-12-20 18:00."`
	To   *Moment `json:"to,omitempty" help:"The end. A date alone includes that whole day. Absent: until the entry is removed."`
}

// Check refuses an entry that is both opening hours and a freeze, or neither.
func (w *Window) Check(at strictyaml.Place) {
	weekly := len(w.Days) > 0 || w.Hours != nil
	switch {
	case w.Freeze == nil && !weekly:
		at.Errorf("give days, hours or a freeze")
	case w.Freeze != nil && weekly:
		at.Errorf("a freeze has no days or hours; make them two entries")
	case w.Freeze != nil && w.Freeze.To != nil && !w.Freeze.To.end(w.location()).After(w.Freeze.From.start(w.location())):
		at.Key("freeze").Key("to").Errorf("the freeze ends before it starts")
	}
}

func (w Window) location() *time.Location { return w.Timezone.Location() }

// Next returns now if merging is open, and otherwise the next opening. ok is false if there is none.
func (ws Windows) Next(now time.Time) (opens time.Time, ok bool) {
	// Each round that does not return leaves one freeze behind for good.
	for opens = now; ; {
		if opens, ok = ws.commonOpening(opens); !ok {
			return time.Time{}, false
		}
		i := slices.IndexFunc(ws, func(w Window) bool { return w.frozen(opens) })
		if i < 0 {
			return opens.In(now.Location()), true
		}
		if ws[i].Freeze.To == nil {
			return time.Time{}, false
		}
		opens = ws[i].Freeze.To.end(ws[i].location())
	}
}

func (w Window) frozen(t time.Time) bool {
	f := w.Freeze
	return f != nil && !t.Before(f.From.start(w.location())) && (f.To == nil || t.Before(f.To.end(w.location())))
}

// and returns the windows that are open when both ws and other are.
func (ws Windows) and(other Windows) Windows {
	joined, set := slices.Clone(ws), ws.sets()
	for _, w := range other {
		w.set = set
		joined = append(joined, w)
	}
	return joined
}

func (ws Windows) sets() int {
	if len(ws) == 0 {
		return 0
	}
	return ws[len(ws)-1].set + 1
}

// commonOpening is the first instant from t on at which every set is open.
// Opening hours repeat weekly, so it looks no further than daylight saving can make them meet.
func (ws Windows) commonOpening(t time.Time) (time.Time, bool) {
	for limit := t.AddDate(1, 0, 7); t.Before(limit); {
		from := t
		for set := range ws.sets() {
			t = ws.earliestOpening(set, t)
		}
		if t.Equal(from) {
			return t, true
		}
	}
	return time.Time{}, false
}

func (ws Windows) earliestOpening(set int, from time.Time) time.Time {
	earliest, found := from, false
	for _, w := range ws {
		if w.Freeze != nil || w.set != set {
			continue
		}
		if t := w.opening(from); !found || t.Before(earliest) {
			earliest, found = t, true
		}
	}
	return earliest
}

// opening is the first instant from t on at which the zone's clocks show a time in the window.
// It searches one UTC offset at a time, so that skipped and repeated hours need no special case.
func (w Window) opening(t time.Time) time.Time {
	for {
		local := t.In(w.location())
		_, offset := local.Zone()
		_, change := local.ZoneBounds()
		opens := w.openingAtOffset(t.In(time.FixedZone("", offset)))
		if !change.After(t) || opens.Before(change) {
			return opens
		}
		t = change
	}
}

func (w Window) openingAtOffset(t time.Time) time.Time {
	hours := Hours{length: day}
	if w.Hours != nil {
		hours = *w.Hours
	}
	// Yesterday's window may still be open.
	for midnight := time.Date(t.Year(), t.Month(), t.Day()-1, 0, 0, 0, 0, t.Location()); ; midnight = midnight.Add(day) {
		start := midnight.Add(hours.start)
		listed := len(w.Days) == 0 || slices.ContainsFunc(w.Days, func(d Days) bool { return d.has(midnight.Weekday()) })
		switch {
		case !listed || !t.Before(start.Add(hours.length)):
		case t.Before(start):
			return start
		default:
			return t
		}
	}
}
