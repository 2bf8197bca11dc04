package monitor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

const (
	// maxListed is how many locations an error names.
	maxListed = 10
	// supersededAfter is how long a prefix must have had no job, while another had, before that one replaces it.
	supersededAfter = 30 * time.Second
)

// location is one prefix of one connection, with the queues there that a name or glob matches.
type location struct {
	store
	queues                []*queue.State
	firstJobAt, lastJobAt time.Time
	holdsJobs             bool // now
}

func (l *location) add(q *queue.State) {
	l.queues = append(l.queues, q)
	l.holdsJobs = l.holdsJobs || q.Size() > 0 || q.Err != nil
	if q.LastJobAt.After(l.lastJobAt) {
		l.lastJobAt = q.LastJobAt
	}
	if !q.FirstJobAt.IsZero() && (l.firstJobAt.IsZero() || q.FirstJobAt.Before(l.firstJobAt)) {
		l.firstJobAt = q.FirstJobAt
	}
}

// locate finds the queues that a name or glob matches, all of which must be at one location.
func locate(now time.Time, want source.Want, stores []store) (location, error) {
	var locations []location
	var lacking location // a store that lacks the queue is meant only if no other has it
	for _, s := range stores {
		for q := range s.iterateMatches(want.Name) {
			switch {
			case !s.selectsPrefix(want, q.ID.Prefix), s.dormant && len(stores) > 1:
				continue
			case errors.Is(q.Err, source.ErrNoQueue):
				lacking = location{store: s, queues: []*queue.State{q}}
				continue
			}
			// Queues are sorted by prefix, so those of one location are adjacent.
			last := len(locations) - 1
			if last < 0 || locations[last].edition != s.edition || locations[last].queues[0].ID.Prefix != q.ID.Prefix {
				locations = append(locations, location{store: s})
			}
			locations[len(locations)-1].add(q)
		}
	}
	if len(locations) > 1 {
		all := slices.Clone(locations)
		locations = slices.DeleteFunc(locations, func(l location) bool {
			return slices.ContainsFunc(all, func(other location) bool { return other.supersedes(now, l) })
		})
	}
	switch len(locations) {
	case 0:
		return lacking, nil
	case 1:
		return locations[0], nil
	}
	return location{}, newAmbiguityError(want.Name, locations)
}

// supersedes reports whether a pool that fits both locations means l and not other. No two supersede each other.
func (l location) supersedes(now time.Time, other location) bool {
	switch {
	case l.settings.Optional && !other.settings.Optional:
		return other.lastJobAt.IsZero() && !l.lastJobAt.IsZero()
	case other.settings.Optional && !l.settings.Optional:
		return !l.lastJobAt.IsZero() || other.lastJobAt.IsZero() // queue:work takes the default connection.
	case l.edition != other.edition || other.holdsJobs || other.lastJobAt.IsZero():
		return false
	}
	// The application has moved to another prefix, and left no key under the old one.
	return l.firstJobAt.After(other.lastJobAt) || l.lastJobAt.After(other.lastJobAt) && now.Sub(other.lastJobAt) >= supersededAfter
}

func newAmbiguityError(pattern string, locations []location) error {
	var listed []string
	for _, l := range locations[:min(len(locations), maxListed)] {
		listed = append(listed, fmt.Sprintf("connection %q with prefix %q", l.Connection, l.queues[0].ID.Prefix))
	}
	if len(locations) > maxListed {
		listed = append(listed, fmt.Sprintf("%d more", len(locations)-maxListed))
	}
	return fmt.Errorf("%w: queue %q is under %s; set connection and prefix to choose one", ErrInvalid, pattern, strings.Join(listed, ", and "))
}
