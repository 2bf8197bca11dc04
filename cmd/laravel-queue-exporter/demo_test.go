package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
)

// The demo runs in this process, so that the race detector sees the sampler, the doctor and every output at work together.
func TestDemoServesEveryOutputConcurrently(t *testing.T) {
	address, scalerAddress := testenv.Addr(t), testenv.Addr(t)
	url := "http://" + address
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	exitStatus := make(chan int, 1)
	go func() {
		exitStatus <- run(ctx, []string{"demo", "--web.listen-address=" + address, "--keda.listen-address=" + scalerAddress}, io.Discard, io.Discard)
	}()
	testenv.Until(t, "the demo to be ready", func() error {
		_, err := testenv.Get(url + "/readyz")
		return err
	})
	trigger := kedaenv.Dial(t, scalerAddress).Trigger("worker", "queues", "imports")
	trigger.Until("demand", func(r kedaenv.Reading) bool { return r.Value > 0 })
	assert.True(t, trigger.Watch().Next().Active)

	testenv.Until(t, "a job to finish", func() error {
		for _, path := range []string{"/", "/api/v1/queues?trend=true", "/api/v1/findings", "/api/v1/demand?queues=imports"} {
			_, err := testenv.Get(url + path)
			require.NoError(t, err)
		}
		metrics, err := testenv.Scrape(url + "/metrics")
		require.NoError(t, err)
		if finished, _ := metrics.Value("laravel_queue_jobs_finished_total", "queue", "imports"); finished < 1 {
			return fmt.Errorf("%g have finished", finished)
		}
		return nil
	})
	var output bytes.Buffer
	assert.Zero(t, run(ctx, []string{"status", "--url=" + url}, &output, &output))
	assert.Contains(t, output.String(), "imports")

	cancel()
	assert.Zero(t, <-exitStatus)
}
