package redis

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

const (
	conflictRecheckInterval = 5 * time.Second
	// maxConflictCommands is what one sample spends on candidate keys.
	maxConflictCommands = 600
	// maxUnwantedConflicts bounds those that no pool asks about, which only doctor reports.
	maxUnwantedConflicts = 20
)

// conflictQuery says which queues' jobs are worth looking for elsewhere.
type conflictQuery struct {
	names        map[string]bool // wanted, and never found
	globs        []source.Want
	globVersion  uint64
	isStoreEmpty bool // no queue has been found at all

	watches  func(prefix string) bool
	isUsed   func(name string) bool
	isWanted func(queue.ID) bool
}

func (q conflictQuery) includes(candidate candidateKey) bool {
	if q.names[candidate.name] {
		return true
	}
	return !candidate.isBelowName() && !q.isUsed(candidate.name) &&
		slices.ContainsFunc(q.globs, func(glob source.Want) bool { return pool.Match(glob.Name, candidate.name) })
}

// conflictDetector checks candidate keys, and reports those that hold the jobs of a queue that we have not found.
type conflictDetector struct {
	*conflictSearch
	searchedGapCount uint64 // the gaps in announcements for which a search has been requested

	previous  conflictQuery
	unchecked map[candidateKey]bool
	active    map[candidateKey]*activeConflict
	reported  []queue.Conflict // replaced, never changed
}

type activeConflict struct {
	queue.Conflict
	seenAt, checkedAt time.Time
}

// keyLookup is the types of a candidate's three keys in one database.
type keyLookup struct {
	candidateKey
	db       int
	selected *redis.StatusCmd // nil in our own database
	types    [partCount]*redis.StatusCmd
}

func newConflictDetector(databases *databaseReader) *conflictDetector {
	return &conflictDetector{conflictSearch: newConflictSearch(databases), unchecked: map[candidateKey]bool{}, active: map[candidateKey]*activeConflict{}}
}

func (d *conflictDetector) update(ctx context.Context, now time.Time, query conflictQuery) {
	d.collectUnchecked(query)
	var lookups []*keyLookup
	for candidate, conflict := range d.active {
		relevant := query.isStoreEmpty || query.includes(candidate)
		if !relevant || conflict.checkedAt.Sub(conflict.seenAt) >= queue.ConflictMemory {
			delete(d.active, candidate)
		} else if now.Sub(conflict.checkedAt) >= conflictRecheckInterval && len(lookups)*int(partCount) < maxConflictCommands/2 {
			lookups = append(lookups, &keyLookup{candidateKey: candidate, db: conflict.Database})
		}
	}
	lookups = append(lookups, d.planLookups(ctx, query)...)
	d.execute(ctx, lookups)
	for _, lookup := range lookups {
		active := d.active[lookup.candidateKey]
		switch conflict, found := lookup.classify(query, d.databases.conn.Options().DB); {
		case found:
			d.active[lookup.candidateKey] = &activeConflict{Conflict: conflict, seenAt: now, checkedAt: now}
		case lookup.isUnanswered() && active == nil:
			d.unchecked[lookup.candidateKey] = true
		case !lookup.isUnanswered() && active != nil:
			active.checkedAt = now
		}
	}

	d.reported = nil
	for conflict := range maps.Values(d.active) {
		d.reported = append(d.reported, conflict.Conflict)
	}
	slices.SortFunc(d.reported, func(a, b queue.Conflict) int { return cmp.Compare(a.Found, b.Found) })
}

// collectUnchecked takes the candidates that are newly offered or newly wanted.
func (d *conflictDetector) collectUnchecked(query conflictQuery) {
	names := d.takeOffered(query.globVersion != d.previous.globVersion)
	for name := range query.names {
		if !d.previous.names[name] {
			names[name] = true
		}
	}
	d.previous = query
	for name := range names {
		for _, candidate := range d.getCandidates(name) {
			forDoctor := query.isStoreEmpty && !candidate.isBelowName() && len(d.active)+len(d.unchecked) < maxUnwantedConflicts
			if d.active[candidate] == nil && (forDoctor || query.includes(candidate)) && len(d.unchecked) < source.MaxQueues {
				d.unchecked[candidate] = true
			}
		}
	}
}

// planLookups looks for unchecked candidates in every database that has keys, those of wanted names first.
func (d *conflictDetector) planLookups(ctx context.Context, query conflictQuery) []*keyLookup {
	if len(d.unchecked) == 0 {
		return nil
	}
	databases, err := d.databases.fetchOthers(ctx)
	if isTransportError(err) {
		return nil
	}
	ownDB := d.databases.conn.Options().DB
	databases = append(databases, ownDB)
	var lookups []*keyLookup
	for _, named := range []bool{true, false} {
		for candidate := range d.unchecked {
			if query.names[candidate.name] != named || len(lookups)*int(partCount) >= maxConflictCommands/2 {
				continue
			}
			delete(d.unchecked, candidate)
			for _, db := range databases {
				if db != ownDB || candidate.isBelowName() || !query.watches(candidate.prefix) {
					lookups = append(lookups, &keyLookup{candidateKey: candidate, db: db})
				}
			}
		}
	}
	return lookups
}

// execute leaves a lookup without types if it could not be sent. A key that cannot be read is no conflict.
func (d *conflictDetector) execute(ctx context.Context, lookups []*keyLookup) {
	conn := d.databases.conn
	own := conn.Pipeline()
	var others []*keyLookup
	for _, lookup := range lookups {
		if lookup.db == conn.Options().DB {
			lookup.queueCommands(ctx, own)
		} else {
			others = append(others, lookup)
		}
	}
	d.databases.meter.commands.Add(uint64(own.Len()))
	_, _ = own.Exec(ctx)
	if len(others) > 0 {
		d.databases.execute(ctx, func(pipe redis.Pipeliner) {
			for _, lookup := range others {
				lookup.selected = pipe.Select(ctx, lookup.db)
				lookup.queueCommands(ctx, pipe)
			}
		})
	}
}

func (l *keyLookup) queueCommands(ctx context.Context, pipe redis.Pipeliner) {
	for p := range partCount {
		l.types[p] = pipe.Type(ctx, partKey(l.list, p))
	}
}

// isUnanswered reports whether the lookup must be repeated. A refusal is an answer.
func (l *keyLookup) isUnanswered() bool {
	return slices.ContainsFunc(l.types[:], func(cmd *redis.StatusCmd) bool { return cmd == nil || isTransportError(cmd.Err()) })
}

func isTransportError(err error) bool { return err != nil && !redisconn.IsRefusal(err) }

func partKey(list string, p part) string {
	return list + [partCount]string{listPart: "", delayedPart: delayedSuffix, reservedPart: reservedSuffix}[p]
}

// findJobsKey returns a key that holds jobs as Laravel's driver stores them, or else any collection.
func (l *keyLookup) findJobsKey() (key string, isLaravelType bool) {
	if l.types[listPart] == nil || l.selected != nil && l.selected.Err() != nil {
		return "", false
	}
	for p, laravelType := range [partCount]string{listPart: "list", delayedPart: "zset", reservedPart: "zset"} {
		switch l.types[p].Val() {
		case laravelType:
			return partKey(l.list, part(p)), true
		case "", "none", "string":
		default:
			key = partKey(l.list, part(p))
		}
	}
	return key, false
}

func (l *keyLookup) classify(query conflictQuery, ownDB int) (queue.Conflict, bool) {
	key, isLaravelType := l.findJobsKey()
	conflict := queue.Conflict{Queue: l.name, Prefix: l.prefix, Database: l.db}
	switch {
	case key == "":
		return conflict, false
	case l.isBelowName():
		conflict.Kind = queue.UnknownKey
		conflict.Found = fmt.Sprintf("database %d has key %.200q below its name, which Laravel's own driver does not write for it", l.db, key)
		conflict.Fix = fmt.Sprintf("if a package keeps the queue's jobs in lists there, add %q to the pool's queues; if that is another queue, name it in a pool", l.name+":*")
		return conflict, !isLaravelType || !query.isWanted(queue.ID{Prefix: l.prefix, Name: l.listName})
	case l.db != ownDB:
		conflict.Kind = queue.OtherDatabase
		conflict.Found = fmt.Sprintf("database %d has jobs at key %.200q", l.db, key)
		conflict.Fix = fmt.Sprintf("give the cached configuration (--laravel.path), end --redis.url with /%[1]d or set REDIS_DB=%[1]d; "+
			"if they are another application's, add a connection for that database to the config file, or wait for your first job", l.db)
	default:
		conflict.Kind = queue.OtherPrefix
		conflict.Found = fmt.Sprintf("there are jobs under prefix %.200q, at key %.200q", l.prefix, key)
		conflict.Fix = fmt.Sprintf("give the cached configuration (--laravel.path) or set --redis.prefix=%q; if they are another application's, this ends with your first job", l.prefix)
	}
	return conflict, isLaravelType
}
