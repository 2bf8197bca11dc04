package database

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/attribution"
)

const (
	// failedWindow is how many of the newest rows are remembered, to recognise them next time.
	failedWindow = 32
	failedPage   = 500
	// maxFailedPages bounds one read, which must end in time however many rows have come.
	maxFailedPages = 200
	// maxUnclaimed bounds the queues whose failures wait for the queue to be reported.
	maxUnclaimed = 1000
	unclaimedFor = time.Minute
)

// FailedOptions configure the failure counter.
type FailedOptions struct {
	Server   Server
	Table    string // empty: failed_jobs
	Resolver *attribution.Resolver
	// QueueName turns what Laravel recorded into a queue's name. SQS needs it; nil for the rest.
	QueueName func(recorded string) string
}

// failedJobs counts rows as they appear at the end of the table. The table's
// size is no use: retrying, forgetting, pruning and flushing all lower it.
type failedJobs struct {
	*periodic
	opts  FailedOptions
	pager pager

	started   bool
	window    []failure // newest first
	unclaimed map[failureOrigin]unclaimed
}

type failure struct {
	id                int64
	at                string // compared as text, so its time zone does not matter
	connection, queue string
}

type failureOrigin struct{ connection, queue string }

type unclaimed struct {
	failures float64
	since    time.Time
}

// NewFailed returns the annotator that counts final failures.
func NewFailed(opts FailedOptions) (source.Annotator, error) {
	c, err := newClient(opts.Server, cmp.Or(opts.Table, "failed_jobs"))
	if err != nil {
		return nil, err
	}
	if opts.QueueName == nil {
		opts.QueueName = pool.BareName
	}
	return &failedJobs{periodic: &periodic{client: c}, opts: opts, pager: pager{rowCount: failedPage, maxTextBytes: 4 * firstQueueNameBytes}, unclaimed: map[failureOrigin]unclaimed{}}, nil
}

func (*failedJobs) Name() string { return "failed_jobs" }

func (f *failedJobs) Annotate(ctx context.Context, now time.Time, sample *source.Sample) error {
	resolver := f.opts.Resolver
	resolver.Observe(now, sample)
	if err := f.whenDue(ctx, now, func(s *session) error { return f.readNew(ctx, s, now) }); err != nil {
		return err
	}
	originsByQueue := map[string][]failureOrigin{}
	for origin := range f.unclaimed {
		originsByQueue[origin.queue] = append(originsByQueue[origin.queue], origin)
	}
	for i := range sample.Queues {
		o := &sample.Queues[i]
		if o.Err != nil || !resolver.MayOwnQueue(o.ID) {
			continue
		}
		o.Failed = 0
		o.FailedKnown = true
		for _, origin := range originsByQueue[o.ID.Name] {
			if resolver.ClaimFailure(o.ID, origin.connection) {
				o.Failed += f.unclaimed[origin].failures
				delete(f.unclaimed, origin)
			}
		}
	}
	prefix, hasPrefix := resolver.FindLikelyPrefix()
	for origin, u := range f.unclaimed {
		_, isCertain := resolver.MatchesConnection(origin.connection)
		if now.Sub(u.since) > unclaimedFor {
			delete(f.unclaimed, origin)
		} else if hasPrefix && isCertain {
			sample.Hints = append(sample.Hints, source.Want{Name: origin.queue, Prefix: prefix, Pinned: true, Known: true})
		}
	}
	return nil
}

// readNew pages down from the newest row until it meets one that is not new.
func (f *failedJobs) readNew(ctx context.Context, s *session, now time.Time) error {
	var window []failure
	counts := map[failureOrigin]float64{}
	below, limit := int64(math.MaxInt64), failedWindow
	for range maxFailedPages {
		page, err := f.readFailures(ctx, s, below, limit)
		if err != nil {
			return err
		}
		if limit == failedWindow {
			window = page
		}
		for _, row := range page {
			if f.isNew(row) {
				counts[failureOrigin{row.connection, f.opts.QueueName(row.queue)}]++
			}
		}
		if len(page) < limit || !f.isNew(page[limit-1]) {
			break
		}
		below, limit = page[limit-1].id, failedPage
	}
	f.started, f.window = true, window
	for origin, count := range counts {
		isPossible, _ := f.opts.Resolver.MatchesConnection(origin.connection)
		u, known := f.unclaimed[origin]
		if isPossible && (known || len(f.unclaimed) < maxUnclaimed) {
			f.unclaimed[origin] = unclaimed{u.failures + count, cmp.Or(u.since, now)}
		}
	}
	return nil
}

// isNew tells new rows from old ones that surface when newer ones are removed.
// After a TRUNCATE ids begin again, and only the time tells.
func (f *failedJobs) isNew(row failure) bool {
	if !f.started || slices.Contains(f.window, row) {
		return false
	}
	if len(f.window) < failedWindow || row.id >= f.window[failedWindow-1].id {
		return true
	}
	return !slices.ContainsFunc(f.window, func(old failure) bool { return old.at >= row.at })
}

// readFailures returns the newest rows with an id under below, up to limit.
func (f *failedJobs) readFailures(ctx context.Context, s *session, below int64, limit int) (failures []failure, err error) {
	buildQuery := func(rowLimit int) string {
		return fmt.Sprintf("SELECT id, failed_at, %s, %s FROM %s WHERE id < %d ORDER BY id DESC LIMIT %d",
			f.pager.limitText(s.quote("connection"), 2), f.pager.limitText("queue", 2), s.table.quoted, below, min(rowLimit, limit-len(failures)))
	}
	for {
		page, rowLimit, err := queryPage(ctx, s, &f.pager, buildQuery, scanFailure)
		failures = append(failures, page...)
		if err != nil || len(page) < rowLimit || len(failures) == limit {
			return failures, err
		}
		below = page[len(page)-1].id
	}
}

func scanFailure(rows *sql.Rows) (failure, error) {
	var id int64
	var at, connection, queueName sql.NullString
	err := rows.Scan(&id, &at, &connection, &queueName)
	if err == nil && (!connection.Valid || !queueName.Valid) {
		err = errTextTooLong
	}
	return failure{id: id, at: at.String, connection: connection.String, queue: queueName.String}, err
}
