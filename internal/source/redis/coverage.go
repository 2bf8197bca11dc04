package redis

import "time"

// maxSearchPeriod is the longest that a new queue may go unnoticed while a glob still answers 0. It is the age limit of any other figure.
const maxSearchPeriod = 15 * time.Second

// trackingPosition says what had been announced at some time.
type trackingPosition struct {
	stretch  uint64 // tracking.Status.Stretch; 0 while new keys are not announced
	gapCount uint64
}

// searchPass is one whole scan of the database.
type searchPass struct {
	trackingPosition   // at its start
	startedAt, endedAt time.Time
}

func (p searchPass) hasEnded() bool { return !p.endedAt.IsZero() }

// searchCoverage knows whether a queue can exist that neither a scan nor an announcement has led us to.
type searchCoverage struct {
	position trackingPosition
	pass     searchPass // the last that ended
	// complete says that every write since the start of pass was announced.
	complete bool
	// requestedStretch is the last stretch for which a pass was requested.
	requestedStretch uint64
}

// update takes a sample's stretch and last pass, and reports whether a new pass should start now.
func (c *searchCoverage) update(stretch uint64, pass searchPass) bool {
	wasComplete := c.complete
	// Throttled tracking starts several stretches a second, and no pass would fit in one.
	stable := stretch != 0 && (stretch == c.position.stretch || !pass.hasEnded() && c.requestedStretch == 0)
	c.position.stretch = stretch
	c.pass = pass
	c.complete = stretch != 0 && pass.stretch == stretch
	if wasComplete && !c.complete {
		c.openGap()
	} else if c.complete || !stable || stretch == c.requestedStretch {
		return false
	}
	c.requestedStretch = stretch
	return true
}

func (c *searchCoverage) openGap() {
	c.position.gapCount++
	c.complete = false
}

// isPending reports whether no pass has run since announcements were last lost.
func (c *searchCoverage) isPending() bool {
	return !c.complete && c.pass.gapCount != c.position.gapCount
}

// isSlow reports whether only passes find new queues, and they take longer than maxSearchPeriod.
func (c *searchCoverage) isSlow(now time.Time) bool {
	period := max(c.pass.endedAt.Sub(c.pass.startedAt), now.Sub(c.pass.endedAt))
	return !c.complete && c.pass.hasEnded() && period > maxSearchPeriod
}
