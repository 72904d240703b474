package web

import (
	"slices"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/state"
)

const chartDays = 14

var chartLanes = []desk.Lane{desk.AutoApprove, desk.OperatorApprove}

// chart has a stacked bar for each day. Lengths are percentages, so that it fits any width.
type chart struct {
	Days []chartDay
	// Lanes holds the totals, and Peak the top of the scale.
	Lanes       []bar
	Total, Peak int
}

type chartDay struct {
	Day   time.Time
	Bars  []bar
	Total int
	// Middle is the centre of the day's column, and Top the top of its bar.
	Middle, Top float64
}

type bar struct {
	Lane                desk.Lane
	Count               int
	X, Y, Width, Height float64
}

func chartOf(counts []state.MergeCount, first time.Time) chart {
	noBars := func() (bars []bar) {
		for _, lane := range chartLanes {
			bars = append(bars, bar{Lane: lane})
		}
		return bars
	}
	c := chart{Lanes: noBars(), Peak: 1}
	for i := range chartDays {
		c.Days = append(c.Days, chartDay{Day: first.AddDate(0, 0, i), Bars: noBars()})
	}
	for _, n := range counts {
		if n.Lane == desk.SecurityScan {
			n.Lane = desk.AutoApprove
		}
		day, lane := slices.IndexFunc(c.Days, func(d chartDay) bool { return d.Day.Equal(n.Day) }), slices.Index(chartLanes, n.Lane)
		if day >= 0 && lane >= 0 {
			c.Days[day].Bars[lane].Count += n.Count
			c.Days[day].Total += n.Count
			c.Lanes[lane].Count += n.Count
			c.Total, c.Peak = c.Total+n.Count, max(c.Peak, c.Days[day].Total)
		}
	}
	c.layOut()
	return c
}

func (c *chart) layOut() {
	const column, floor, tallest = 100.0 / chartDays, 88.0, 78.0
	for i := range c.Days {
		day := &c.Days[i]
		day.Middle, day.Top = (float64(i)+0.5)*column, floor
		for j := range day.Bars {
			b := &day.Bars[j]
			b.Width, b.Height = column*0.7, tallest*float64(b.Count)/float64(c.Peak)
			day.Top -= b.Height
			b.X, b.Y = day.Middle-b.Width/2, day.Top
		}
	}
}
