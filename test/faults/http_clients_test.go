package faults

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestAPIClientsCannotExhaustMemory(t *testing.T) {
	const queueCount, stalledClientCount = 10_000, 60
	server := testenv.StartRedis(t)
	pipe := server.Client.Pipeline()
	for i := range queueCount {
		pipe.RPush(t.Context(), server.Queue(fmt.Sprint("tenant.", i)).Key, testenv.Payload(testenv.Job{}))
	}
	_, err := pipe.Exec(t.Context())
	require.NoError(t, err)
	exporter := testenv.StartExporter(t, "--redis.url="+server.URL())
	exporter.UntilMetric(queueCount, "laravel_queue_jobs", "state", "pending")
	getResidentBytes := func() float64 {
		residentBytes, found := exporter.Scrape().Value("process_resident_memory_bytes")
		require.True(t, found)
		return residentBytes
	}
	before := getResidentBytes()

	var stalled errgroup.Group
	for range stalledClientCount {
		conn, err := net.Dial("tcp", exporter.Addr)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, "GET /api/v1/queues HTTP/1.1\r\nHost: exporter\r\n\r\n")
		require.NoError(t, err)
		stalled.Go(func() error { // It reads the status line, and nothing after it.
			_, err := conn.Read(make([]byte, 1))
			return err
		})
	}
	require.NoError(t, stalled.Wait())
	after := getResidentBytes()
	t.Logf("resident memory: %.0f MB before, %.0f MB with %d stalled clients", before/1e6, after/1e6, stalledClientCount)
	require.Less(t, after-before, 200e6)

	exporter.Until("a client that reads to be served", func() error {
		response, err := http.Get(exporter.URL + "/api/v1/queues")
		require.NoError(t, err)
		defer response.Body.Close()
		byteCount, err := io.Copy(io.Discard, response.Body)
		if response.StatusCode != http.StatusOK || byteCount < 100*queueCount {
			return fmt.Errorf("%s with %d bytes", response.Status, byteCount)
		}
		return err
	})
}
