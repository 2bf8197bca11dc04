package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

const (
	// MaxCallers is the most triggers and selectors that Pools remembers. Further ones are still answered.
	MaxCallers = 2000
	// MaxRefusedCallers is the same limit for those with invalid settings, which do not count towards MaxCallers.
	MaxRefusedCallers = 500
	// A refusal is dropped when its caller's valid requests have continued for refusalTimeout
	// without it. KEDA polls an object's triggers together, so the trigger has then been fixed.
	refusalTimeout = time.Minute
)

func (c Caller) label() string {
	if c.Namespace == "" {
		return c.Name
	}
	return c.Namespace + "/" + c.Name
}

// IsRefusal reports whether err is caused by a pool's settings or its caller's namespace, and not by a store.
func IsRefusal(err error) bool { return errors.Is(err, ErrInvalid) || errors.Is(err, ErrForbidden) }

// RecordRefusal makes Pools list a caller whose settings do not parse. p holds those that do.
func (m *Monitor) RecordRefusal(caller Caller, p pool.Pool, cause error) {
	m.callers.record(m.now(), caller, p, fmt.Errorf("%w: %.1000s", ErrInvalid, cause.Error()))
}

// callerLog remembers who has asked about which pool lately.
type callerLog struct {
	mu                sync.Mutex
	accepted, refused map[callKey]*call
	count             uint64
}

// callKey tells apart the triggers of one ScaledObject, which share its name.
type callKey struct {
	Caller
	connection, prefix, queues string
	metric                     pool.Metric
	refusal                    string
}

type call struct {
	caller  Caller
	pool    pool.Pool
	refusal error
	askedAt time.Time
	number  uint64
}

func (l *callerLog) record(now time.Time, caller Caller, p pool.Pool, refusal error) {
	if caller.Name == "" {
		return
	}
	key := callKey{caller, p.Connection, p.Prefix, strings.Join(p.Queues, ","), p.Metric, ""}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accepted == nil {
		l.accepted = map[callKey]*call{}
		l.refused = map[callKey]*call{}
	}
	calls := l.accepted
	limit := MaxCallers
	if refusal != nil {
		calls = l.refused
		limit = MaxRefusedCallers
		key.refusal = refusal.Error()
	}
	if calls[key] == nil {
		if len(calls) >= limit {
			return
		}
		l.count++
		calls[key] = &call{caller: caller, refusal: refusal, number: l.count}
	}
	calls[key].pool, calls[key].askedAt = p, now
}

// recent returns the calls that are still remembered, newest trigger first.
func (l *callerLog) recent(now time.Time) []call {
	l.mu.Lock()
	l.deleteExpired(now)
	calls := make([]call, 0, len(l.accepted)+len(l.refused))
	for _, group := range []map[callKey]*call{l.accepted, l.refused} {
		for _, c := range group {
			calls = append(calls, *c)
		}
	}
	l.mu.Unlock()
	slices.SortFunc(calls, func(a, b call) int { return cmp.Compare(b.number, a.number) })
	return calls
}

func (l *callerLog) deleteExpired(now time.Time) {
	maps.DeleteFunc(l.accepted, func(_ callKey, c *call) bool { return now.Sub(c.askedAt) > callerMemory })
	if len(l.refused) == 0 {
		return
	}
	acceptedAt := map[Caller]time.Time{}
	for _, c := range l.accepted {
		if c.askedAt.After(acceptedAt[c.caller]) {
			acceptedAt[c.caller] = c.askedAt
		}
	}
	maps.DeleteFunc(l.refused, func(_ callKey, c *call) bool {
		return now.Sub(c.askedAt) > callerMemory || acceptedAt[c.caller].Sub(c.askedAt) > refusalTimeout
	})
}

// Pools reports on the named pools and recent callers, sorted by name. When
// one caller has several triggers, the older ones are numbered: name#2.
func (m *Monitor) Pools() []Report {
	now := m.now()
	var reports []Report
	uses := map[string]int{}
	add := func(name string, named bool, c call) {
		p := c.pool
		for base := name; uses[name] > 0; name = fmt.Sprintf("%s#%d", base, uses[base]) {
			uses[base]++
		}
		uses[name]++
		report := Report{Name: name, Named: named, Pool: p, Err: c.refusal, RequestedAt: c.askedAt}
		if report.Err == nil {
			m.evaluateLatest(now, c.caller, &report)
		}
		reports = append(reports, report)
	}
	for name, p := range m.named {
		add(name, true, call{pool: p})
	}
	for _, c := range m.callers.recent(now) {
		add(c.caller.label(), false, c)
	}
	slices.SortFunc(reports, func(a, b Report) int { return cmp.Compare(a.Name, b.Name) })
	return reports
}

// priority is a pool's queues in the order that its workers serve them.
type priority struct {
	queues []string
	prefix string
	pinned bool
}

// priorities lists, by queue name, the known pools of one connection that serve several queues.
func (m *Monitor) priorities(connection string) map[string][]priority {
	lists := map[string][]priority{}
	add := func(p pool.Pool) {
		// A glob's queues have no order that we could know.
		names := slices.DeleteFunc(slices.Clone(p.Queues), pool.IsGlob)
		if len(names) < 2 || p.Connection != "" && p.Connection != connection {
			return
		}
		for _, name := range names {
			lists[name] = append(lists[name], priority{names, p.Prefix, p.Pinned})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.named)) {
		add(m.named[name])
	}
	for _, c := range m.callers.recent(m.now()) {
		if c.refusal == nil {
			add(c.pool)
		}
	}
	return lists
}
