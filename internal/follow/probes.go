package follow

import (
	"bytes"
	"cmp"
	"slices"
)

const (
	// A list up to this long is read a little at a time until every class is
	// known, since one heavy job in a thousand can be most of the work.
	surveyLength = 25_000
	// Redis walks a list from its nearer end, at up to 10 ns a job for payloads under 1 kB.
	maxProbeDepth = 500_000
	// walkBudget is the jobs that Redis may walk past to spread probes over a longer list.
	walkBudget = 6_000_000
	maxSpan    = 256
	// A gap between two different kinds of job is probed as if this much longer, to find the border.
	borderWeight = 16
)

// plan chooses the unread stretches to read next: the middle of the widest gap, again and again.
func (m *classMap) plan(head, end, budget, maxDepth int64) []Span {
	length := end - head
	if budget <= 0 || length == 0 {
		return nil
	}
	chunk, tolerated := int64(edge), int64(0)
	if length > surveyLength {
		chunk = min(max(edge, length/16_000), 64)
		tolerated = length / min(max(4*walkBudget/length, 12), 128)
	}
	// Only the ranges within maxDepth of an end are probed.
	reachable := [][2]int64{{0, length}}
	if length > 2*maxDepth {
		reachable = [][2]int64{{0, maxDepth}, {length - maxDepth, length}}
		tolerated = min(tolerated, maxDepth/4)
	}

	type candidate struct{ from, to, score int64 }
	var candidates []candidate
	var unread int64
	m.gaps(head, end, func(g gap) {
		unread += g.to - g.from
		for _, bounds := range reachable {
			c := candidate{from: max(g.from-head, bounds[0]), to: min(g.to-head, bounds[1])}
			c.score = c.to - c.from
			if g.isBorder() {
				c.score *= borderWeight
			}
			if c.score > 0 {
				candidates = append(candidates, c)
			}
		}
	})

	var spans []Span
	if length <= surveyLength && unread <= budget {
		for _, c := range candidates {
			for from := c.from; from < c.to; from += maxSpan {
				spans = append(spans, Span{from, min(maxSpan, c.to-from)})
			}
		}
		return spans
	}
	for len(candidates) > 0 && budget > 0 {
		slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
		// Gaps under half the widest wait for a later round, when the wide ones have been split.
		bar := candidates[0].score / 2
		var next []candidate
		for _, c := range candidates {
			if c.score <= tolerated || budget == 0 {
				break
			}
			if c.score < bar {
				next = append(next, c)
				continue
			}
			span := middle(head, c.from, c.to, min(chunk, budget))
			spans, budget = append(spans, span), budget-span.Count
			after := span.From + span.Count
			next = append(next, candidate{c.from, span.From, span.From - c.from}, candidate{after, c.to, c.to - after})
		}
		candidates = next
	}
	return spans
}

// middle is a span near the middle of from..to-1. It is a little off, so that
// probes do not fall in step with a list whose classes repeat.
func middle(head, from, to, count int64) Span {
	room := to - from - count
	if room <= count {
		return Span{from, min(count, to-from)}
	}
	const goldenRatio = 0x9E3779B97F4A7C15
	jitter := float64(uint64(head+from+to)*goldenRatio>>40)/(1<<24) - 0.5 //nolint:gosec // positions are not negative
	return Span{from + int64(float64(room)*(0.5+jitter/8)), count}
}

// isBorder reports whether one side is nearly all a class that the other nearly lacks.
func (g gap) isBorder() bool {
	if len(g.left) == 0 || len(g.right) == 0 {
		return false
	}
	share := func(side []uint8, class uint8) float64 {
		return float64(bytes.Count(side, []byte{class})) / float64(len(side))
	}
	a, b := g.left[len(g.left)-1], g.right[0]
	return share(g.left, a)-share(g.right, a) > 0.7 || share(g.right, b)-share(g.left, b) > 0.7
}
