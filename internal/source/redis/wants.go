package redis

import (
	"maps"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

const (
	// searchBudget is the lists looked for in a sample, beside those that cannot wait.
	searchBudget = 2000
	// maxSearchedPrefixes is how many of the prefixes in use are tried for a name that has none.
	maxSearchedPrefixes = 8
)

// wantList is what the latest request wanted.
type wantList struct {
	sample   uint64 // numbers the requests
	searches map[source.Want]*search
	globs    []source.Want
	// globVersion changes with globs.
	globVersion uint64
	pinned      []string // prefixes, sorted
	// homeless are the names that have no queue, and could be under any prefix. Replaced, never changed.
	homeless map[string]bool
}

// search looks for a name where it has no line yet.
type search struct {
	source.Want
	wantedIn uint64
	found    bool
	lookedAt time.Time
	stretch  uint64 // of listening, at that time
}

func fits(w source.Want, id queue.ID) bool {
	return (!w.Pinned || w.Prefix == id.Prefix) && pool.Match(w.Name, id.Name)
}

// update takes a request's wants. Once one of applicationPrefixes has a queue, a queue under another prefix satisfies no want without a prefix.
func (w *wantList) update(wanted []source.Want, d *directory, applicationPrefixes []string) {
	applicationSeen := slices.ContainsFunc(applicationPrefixes, d.hasPrefix)
	w.sample++
	w.homeless = map[string]bool{}
	var globs []source.Want
	pinned := map[string]bool{}
	for _, want := range wanted {
		if want.Pinned {
			pinned[want.Prefix] = true
		}
		if pool.IsGlob(want.Name) && !want.Known {
			globs = append(globs, want)
			continue
		}
		s := w.searches[want]
		if s == nil {
			s = &search{Want: want}
			w.searches[want] = s
		}
		s.wantedIn, s.found = w.sample, false
		for _, e := range d.byName[want.Name] {
			if !want.Pinned || want.Prefix == e.id.Prefix {
				e.namedIn = w.sample
				s.found = s.found || e.used && (want.Pinned || !applicationSeen || slices.Contains(applicationPrefixes, e.id.Prefix))
			}
		}
		if !s.found && !want.Pinned {
			w.homeless[want.Name] = true
		}
	}
	maps.DeleteFunc(w.searches, func(_ source.Want, s *search) bool { return s.wantedIn != w.sample })
	if !slices.Equal(globs, w.globs) {
		w.globs = globs
		w.globVersion++
	}
	w.pinned = slices.Sorted(maps.Keys(pinned))
}

func (w *wantList) names(e *entry) bool { return e.namedIn == w.sample }

func (w *wantList) namesID(id queue.ID) bool {
	return w.searches[source.Want{Name: id.Name}] != nil || w.searches[source.Want{Name: id.Name, Prefix: id.Prefix, Pinned: true}] != nil
}

func (w *wantList) globsID(id queue.ID) bool {
	return slices.ContainsFunc(w.globs, func(glob source.Want) bool { return fits(glob, id) })
}

// covers reports whether some pool has the queue, by name or by glob.
func (w *wantList) covers(e *entry) bool {
	if e.globsAsOf != w.globVersion {
		e.globsAsOf, e.globbed = w.globVersion, w.globsID(e.id)
	}
	return e.globbed || w.names(e)
}

// searchPrefixes are where a name is looked for.
func (s *Source) searchPrefixes(want *search) []string {
	switch {
	case want.Pinned && s.watches(want.Prefix):
		return []string{want.Prefix}
	case want.Pinned:
		return nil
	case want.found:
		var prefixes []string
		for _, e := range s.queues.byName[want.Name] {
			prefixes = append(prefixes, e.id.Prefix)
		}
		if len(s.opts.Prefixes) == 0 {
			prefixes = slices.Concat(prefixes, respellPrefixes(prefixes), s.opts.ApplicationPrefixes)
		}
		return prefixes
	case len(s.opts.Prefixes) > 0:
		return s.opts.Prefixes
	}
	return slices.Concat(s.queues.prefixes[:min(len(s.queues.prefixes), maxSearchedPrefixes)], s.likelyPrefixes)
}

// search adds to a round the lists under which wanted names may have appeared.
// New names come first. A missing one is then tried in every sample, unless tracking would announce it.
// Other spellings of a name that has been found come last, since its pool is not waiting for them.
func (s *Source) search(r *round) {
	var urgent, missing, found []*search
	for _, want := range s.wants.searches {
		announced := r.heard.Stretch != 0 && r.heard.Stretch == want.stretch && (!want.Pinned || s.tracks(want.Prefix))
		switch age := r.now.Sub(want.lookedAt); {
		case want.lookedAt.IsZero():
			urgent = append(urgent, want)
		case r.extra, announced && want.found:
		case age >= rereadAfter && !announced && !want.found:
			urgent = append(urgent, want)
		case !want.found && (age >= rereadAfter || !announced):
			missing = append(missing, want)
		case age >= rereadAfter:
			found = append(found, want)
		}
	}
	for _, searches := range [][]*search{missing, found} {
		slices.SortFunc(searches, func(a, b *search) int { return a.lookedAt.Compare(b.lookedAt) })
	}
	limit := len(r.leads) + searchBudget
	for i, want := range slices.Concat(urgent, missing, found) {
		if i >= len(urgent) && len(r.leads) >= limit {
			return
		}
		r.searched = append(r.searched, want)
		for _, prefix := range s.searchPrefixes(want) {
			id := queue.ID{Prefix: prefix, Name: want.Name}
			for _, list := range spellings(id) {
				if s.queues.lines[list] == nil {
					lead := r.lead(id, list)
					lead.named, lead.stated = true, lead.stated || want.Pinned || len(s.opts.Prefixes) > 0
				}
			}
		}
	}
}
