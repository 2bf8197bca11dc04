package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/sqlenv"
)

const (
	loadRow = "%-10s %-12s %-17s %-10s %-18s %-14s %s\n"
	window  = time.Minute
	// jobTime makes one worker finish, and the application push, about 20 jobs a second.
	jobTime = 50 * time.Millisecond
)

// measureLoad watches a million rows on the stock index for a minute, from the end of the first scan.
func measureLoad(t testenv.T, store string) (met bool) {
	db := databases[store](t).NewDatabase(t)
	db.Fill(million, 10, testenv.Job{})
	testenv.Binary(t)
	began := time.Now()
	exporter := testenv.StartExporter(t, "--database.url="+db.URL())
	exporter.UntilMetric(million, "laravel_queue_jobs")
	firstScan := time.Since(began)

	read := func(name string) float64 {
		value, found := exporter.Scrape().Value(name)
		require.True(t, found, name)
		return value
	}
	samples, cpu := read("laravel_queue_exporter_samples_total"), read("process_cpu_seconds_total")
	end := time.Now().Add(window)
	var traffic sync.WaitGroup
	traffic.Go(func() {
		for q := db.Queue("queue0"); time.Now().Before(end); {
			q.Push(1, testenv.Job{})
			job := q.Pop()
			time.Sleep(jobTime)
			q.Delete(job)
		}
	})
	var share float64
	if store == "sqlite" {
		share = lockedShare(t, exporter.PID(), end)
	} else {
		share = cpuShare(t, db, end)
	}
	traffic.Wait()
	samples, cpu = read("laravel_queue_exporter_samples_total")-samples, read("process_cpu_seconds_total")-cpu
	exporter.UntilMetric(million, "laravel_queue_jobs")

	met = share < 0.02
	fmt.Printf(loadRow, store, firstScan.Round(100*time.Millisecond), percent(share), map[bool]string{true: "yes", false: "NO"}[met],
		fmt.Sprint(samples), percent(cpu/window.Seconds()), fmt.Sprintf("%.0f MB", read("process_resident_memory_bytes")/1e6))
	return met
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }

// cpuShare is the part of a core that the server's threads spend on the exporter. Connections come and go, so it keeps looking.
func cpuShare(t testenv.T, db *sqlenv.Database, end time.Time) float64 {
	before, after := readersCPU(t, db), map[int]time.Duration{}
	for ticks := time.Tick(250 * time.Millisecond); (<-ticks).Before(end); {
		maps.Copy(after, readersCPU(t, db))
	}
	var total time.Duration
	for thread, ran := range after {
		total += ran - before[thread]
	}
	require.Positive(t, total)
	return float64(total) / float64(window)
}

func readersCPU(t testenv.T, db *sqlenv.Database) map[int]time.Duration {
	threads := map[int]time.Duration{}
	query := "SELECT tid FROM information_schema.processlist WHERE user = ?"
	if db.Reader.Driver == "pgsql" {
		query = "SELECT pid FROM pg_stat_activity WHERE usename = $1"
	}
	rows, err := db.Query(query, db.Reader.Username)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var thread int
		require.NoError(t, rows.Scan(&thread))
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/schedstat", thread))
		if err != nil {
			continue // it has just ended
		}
		var ran time.Duration
		_, err = fmt.Sscan(string(text), &ran)
		require.NoError(t, err)
		threads[thread] = ran
	}
	require.NoError(t, rows.Err())
	return threads
}

// lockedShare is the part of the time for which a process holds a file lock. SQLite has no server, and writers wait for that long.
func lockedShare(t testenv.T, pid int, end time.Time) float64 {
	var looks, locked float64
	for ticks := time.Tick(time.Millisecond); (<-ticks).Before(end); looks++ {
		locks, err := os.ReadFile("/proc/locks")
		require.NoError(t, err)
		if slices.Contains(strings.Fields(string(locks)), strconv.Itoa(pid)) {
			locked++
		}
	}
	return locked / looks
}
