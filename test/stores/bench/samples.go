package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/beanstalkd"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/database"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/sqs"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

const (
	samplesRow = "%-11s %-28s %-14s %-15s %-10s %s\n"
	rounds     = 21
	// jobsPerRound are finished, and as many pushed, before each sample.
	jobsPerRound = 5
)

// shape is what a store holds.
type shape struct {
	title        string
	queues, jobs int
	job          testenv.Job
}

var shapes = []shape{
	{"10 queues, 1,000 jobs", 10, 1000, testenv.Job{}},
	{"1,000 queues, 10,000 jobs", 1000, 10_000, testenv.Job{}},
	{"10,000 queues, 100,000 jobs", 10_000, 100_000, testenv.Job{}},
	{"10 queues, 1M jobs", 10, million, testenv.Job{}},
	{"10 queues, 32,000 of 60 kB", 10, 32_000, testenv.Job{Padding: 60_000}},
	{"10 queues, 300 jobs of 1 MB", 10, 300, testenv.Job{Padding: million}},
}

// worker is a queue whose jobs can be run.
type worker interface {
	Push(n int, job testenv.Job)
	Pop() string
	Delete(popped string)
}

// fill starts a store. Its worker is nil where the stand-in holds only counts.
func fill(t testenv.T, store string, s shape) (source.Source, worker, error) {
	switch store {
	case "sqs":
		server := testenv.StartSQS(t)
		for i := range s.queues {
			server.Set("queue"+strconv.Itoa(i), s.jobs/s.queues, 0, 0)
		}
		reader, err := sqs.New(sqs.Options{Prefix: server.Prefix, Endpoint: server.URL})
		return reader, nil, err
	case "beanstalkd":
		server := testenv.StartBeanstalkd(t)
		first := server.Queue("queue0")
		for i := range s.queues {
			first.Queue("queue"+strconv.Itoa(i)).Push(s.jobs/s.queues, s.job)
		}
		reader, err := beanstalkd.New(beanstalkd.Options{Address: server.Addr})
		return reader, first, err
	}
	db := databases[store](t).NewDatabase(t)
	db.Fill(s.jobs, s.queues, s.job)
	reader, err := database.New(database.Options{Server: db.Reader})
	return reader, db.Queue("queue0"), err
}

// measureSamples prints medians. The source's clock moves by the interval that it asks for, so no time is spent waiting.
func measureSamples(t testenv.T, store string, s shape) {
	if store == "sqs" && s.job.Padding > 0 {
		return // no message is ever read
	}
	reader, busy, err := fill(t, store, s)
	require.NoError(t, err)
	defer reader.Close()
	least := time.Second
	if store == "sqs" {
		least = sqs.DefaultInterval
	}

	var times, intervals []time.Duration
	var commands []uint64
	var sent uint64
	now := time.Now()
	for range 1 + rounds {
		began := time.Now()
		sample, err := reader.Sample(context.Background(), source.Request{Now: now, Wanted: []source.Want{{Name: "queue0"}}})
		require.NoError(t, err)
		times, intervals = append(times, time.Since(began)), append(intervals, max(least, sample.Interval))
		commands, sent = append(commands, sample.Commands-sent), sample.Commands
		now = now.Add(max(least, sample.Interval))

		var jobs int64
		for _, q := range sample.Queues {
			jobs += q.Pending
		}
		require.EqualValues(t, s.jobs, jobs)
		for i := 0; busy != nil && i < jobsPerRound; i++ {
			busy.Push(1, s.job)
			busy.Delete(busy.Pop())
		}
	}
	fmt.Printf(samplesRow, store, s.title, milliseconds(times[0]), milliseconds(median(times[1:])),
		fmt.Sprint(median(commands[1:])), median(intervals[1:]).Round(100*time.Millisecond))
}

func median[N time.Duration | uint64](values []N) N {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
