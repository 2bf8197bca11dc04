package doctor

import (
	"context"
	"errors"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/config"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
)

// patientSamples is how long the first exam waits for the search for queues to end.
const patientSamples = 10

// exam is what a store said when the doctor asked it, over a connection of the doctor's own.
type exam struct {
	at   time.Time
	took time.Duration
	down bool // the store, in the snapshot at the time

	err   error // the store could not be asked
	redis *redisExam
	table *database.Health
}

func newExam(ctx context.Context, c config.Connection, s *queue.Snapshot, now func() time.Time) *exam {
	e := &exam{at: now(), down: s.Err != nil}
	switch {
	case c.Redis != nil:
		e.redis, e.err = examineRedis(ctx, c, now)
	case c.Database != nil && !e.down:
		e.table, e.err = examineTable(ctx, c.Database)
	}
	if e.err == nil {
		e.took = now().Sub(e.at)
	}
	return e
}

func examineTable(ctx context.Context, table *config.Table) (*database.Health, error) {
	reader, err := database.New(database.Options{Server: table.Server, Table: table.Name})
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	health, err := reader.Inspect(ctx)
	if err != nil {
		return nil, err
	}
	return &health, nil
}

func (e *exam) isDue(s *queue.Snapshot, now time.Time) bool {
	if e == nil {
		return s.Discovered || s.Err != nil && !errors.Is(s.Err, queue.ErrNotSampled) || s.Samples > patientSamples
	}
	if (s.Err != nil) != e.down || e.err != nil {
		return now.Sub(e.at) >= examineSoonest
	}
	return now.Sub(e.at) >= max(examineEvery, restFactor*e.took)
}
