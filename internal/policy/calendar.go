package policy

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a minimal container has no zone files
)

// rangeDash also takes the en dash that editors put in a range.
var rangeDash = regexp.MustCompile(`\s*[-–]\s*`)

// Days is one day of the week, or a range that may wrap, such as fri-mon.
type Days struct{ first, last time.Weekday }

func (d Days) has(day time.Weekday) bool { return (day-d.first+7)%7 <= (d.last-d.first+7)%7 }

// MarshalText implements encoding.TextMarshaler.
func (d Days) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%.3s-%.3s", d.first, d.last), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Days) UnmarshalText(text []byte) error {
	ends := rangeDash.Split(strings.TrimSpace(string(text)), 2)
	first, firstOK := weekday(ends[0])
	last, lastOK := weekday(ends[len(ends)-1])
	if !firstOK || !lastOK {
		return notA("a day", text, "mon, friday or mon-thu")
	}
	*d = Days{first, last}
	return nil
}

func weekday(name string) (time.Weekday, bool) {
	for d := time.Sunday; d <= time.Saturday; d++ {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(d.String()), strings.ToLower(name)) {
			return d, true
		}
	}
	return 0, false
}

// Hours is a span of clock time that may run past midnight.
type Hours struct{ start, length time.Duration }

var clock = regexp.MustCompile(`^([01]?\d|2[0-4]):([0-5]\d)$`)

// MarshalText implements encoding.TextMarshaler.
func (h Hours) MarshalText() ([]byte, error) {
	start := time.Time{}.Add(h.start)
	return []byte(start.Format("15:04") + "-" + start.Add(h.length).Format("15:04")), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hours) UnmarshalText(text []byte) error {
	ends := rangeDash.Split(strings.TrimSpace(string(text)), 2)
	start, startOK := clockTime(ends[0])
	end, endOK := clockTime(ends[len(ends)-1])
	if !startOK || !endOK || start == end || start == day {
		return notA("a span of hours", text, "09:00-17:00, on a 24-hour clock")
	}
	if end < start {
		end += day
	}
	*h = Hours{start, end - start}
	return nil
}

func clockTime(text string) (time.Duration, bool) {
	m := clock.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	hour, _ := strconv.Atoi(m[1])
	minute, _ := strconv.Atoi(m[2])
	sinceMidnight := time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute
	return sinceMidnight, sinceMidnight <= day
}

// Clock is a time of day.
type Clock struct{ sinceMidnight time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Clock) UnmarshalText(text []byte) error {
	var ok bool
	if c.sinceMidnight, ok = clockTime(strings.TrimSpace(string(text))); !ok || c.sinceMidnight == day {
		return notA("a time of day", text, "09:00, on a 24-hour clock")
	}
	return nil
}

// On returns that time on the day of t, in its zone.
func (c Clock) On(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, int(c.sinceMidnight.Minutes()), 0, 0, t.Location())
}

// Zone is an IANA time zone.
type Zone struct{ location *time.Location }

// Location is UTC for a nil zone.
func (z *Zone) Location() *time.Location {
	if z == nil {
		return time.UTC
	}
	return z.location
}

// MarshalText implements encoding.TextMarshaler.
func (z Zone) MarshalText() ([]byte, error) { return []byte(z.location.String()), nil }

// UnmarshalText refuses the server's own zone, which replicas need not share.
func (z *Zone) UnmarshalText(text []byte) error {
	name := strings.TrimSpace(string(text))
	location, err := time.LoadLocation(name)
	if err != nil || name == "" || strings.HasPrefix(strings.ToLower(name), "local") {
		return notA("a time zone", text, "Europe/Berlin, America/New_York or UTC")
	}
	z.location = location
	return nil
}

// Moment is a date, or a date and time. Unless it has an offset, it is read in its window's zone.
type Moment struct {
	time   time.Time
	layout string
}

// MarshalText implements encoding.TextMarshaler.
func (m Moment) MarshalText() ([]byte, error) { return []byte(m.time.Format(m.layout)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Moment) UnmarshalText(text []byte) error {
	typed := strings.Replace(strings.TrimSpace(string(text)), " ", "T", 1)
	for _, layout := range []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if t, err := time.Parse(layout, typed); err == nil {
			*m = Moment{t, layout}
			return nil
		}
	}
	return notA("a date", text, "2027-12-20 or 2027-12-20 18:00")
}

func (m Moment) start(zone *time.Location) time.Time {
	t := m.time
	if m.layout == time.RFC3339 {
		return t
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
}

func (m Moment) end(zone *time.Location) time.Time {
	if m.layout == time.DateOnly {
		m.time = m.time.AddDate(0, 0, 1)
	}
	return m.start(zone)
}
