package policy

import (
	"testing"
	"time"
)

func TestNextOpening(t *testing.T) {
	const (
		office   = "{days: [Mon-Thu, friday], hours: 9:00 – 17:00, timezone: Europe/Berlin}"
		night    = "{days: [fri], hours: 22:00-06:00}"
		holidays = "{freeze: {from: 2027-12-20, to: 2027-12-31}, timezone: Europe/Berlin}"
	)
	for _, tc := range []struct{ name, windows, now, want string }{
		{"no windows", "", "2027-01-02 03:00", "2027-01-02 03:00"},
		{"open", office, "2027-01-04 08:00", "2027-01-04 08:00"},
		{"closing time", office, "2027-01-04 16:00", "2027-01-05 08:00"},
		{"weekend", office, "2027-01-09 12:00", "2027-01-11 08:00"},
		{"over the start of summer time", office, "2027-03-27 12:00", "2027-03-29 07:00"},
		{"overnight", night, "2027-01-09 05:59", "2027-01-09 05:59"},
		{"overnight belongs to its first day", night, "2027-01-08 05:00", "2027-01-08 22:00"},
		{"earliest of two", office + "," + night, "2027-01-08 17:00", "2027-01-08 22:00"},
		{"days that wrap", "{days: [sat-mon]}", "2027-01-05 00:00", "2027-01-09 00:00"},
		{"until midnight", "{hours: 18:00-24:00}", "2027-01-05 00:00", "2027-01-05 18:00"},
		{"starts in the skipped hour", "{hours: 02:30-04:00, timezone: Europe/Berlin}", "2027-03-28 00:00", "2027-03-28 01:00"},
		{"all in the skipped hour", "{hours: 02:00-02:30, timezone: Europe/Berlin}", "2027-03-28 00:00", "2027-03-29 00:00"},
		{"the repeated hour", "{hours: 02:00-02:30, timezone: Europe/Berlin}", "2027-10-31 00:45", "2027-10-31 01:00"},
		{"freeze alone", holidays, "2027-12-19 23:00", "2027-12-31 23:00"},
		{"before a freeze", holidays, "2027-12-19 22:59", "2027-12-19 22:59"},
		{"opening inside a freeze", office + "," + holidays, "2027-12-18 12:00", "2028-01-03 08:00"},
		{"freezes that touch", "{freeze: {from: 2027-12-31, to: '2028-01-02T10:00:00+02:00'}}," + holidays, "2027-12-24 00:00", "2028-01-02 08:00"},
		{"freeze without an end", office + ",{freeze: {from: 2027-01-04 18:00}}", "2027-01-04 17:00", "never"},
	} {
		const layout = "2006-01-02 15:04"
		now, _ := time.Parse(layout, tc.now)
		got := "never"
		if opens, ok := parsed(t, "merge: {windows: ["+tc.windows+"]}").Merge.Windows.Next(now); ok {
			got = opens.Format(layout)
		}
		if got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}
