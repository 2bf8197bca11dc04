// Package location_test checks, through the binary, that a queue which is not where we look is never answered with 0.
package location_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv/kedaenv"
)

var job = testenv.Job{Class: `App\Jobs\SendWebhook`}

// fixture is a running exporter, and KEDA's connection to it.
type fixture struct {
	*testenv.Exporter
	t    *testing.T
	keda *kedaenv.Operator
}

func startExporter(t *testing.T, args ...string) *fixture {
	exporter := testenv.StartExporter(t, args...)
	exporter.UntilReady()
	return &fixture{Exporter: exporter, t: t, keda: kedaenv.Dial(t, exporter.KEDAAddr)}
}

// startWithEnvFile gives the exporter a .env of these lines, and nothing else.
func startWithEnvFile(t *testing.T, lines ...string) *fixture {
	return startExporter(t, "--laravel.env-file="+testenv.File(t, ".env", strings.Join(lines, "\n")+"\n"))
}

func getRedisVariables(server *testenv.Redis) string {
	return "REDIS_HOST=127.0.0.1\nREDIS_PORT=" + strconv.Itoa(server.Port)
}

// newTrigger counts jobs, so that a test can tell whose they are.
func (f *fixture) newTrigger(metadata ...string) *kedaenv.Trigger {
	return f.keda.Trigger("worker", append([]string{"metric", "jobs", "target", "1"}, metadata...)...)
}

func (f *fixture) waitForJobs(expected float64, metadata ...string) {
	f.t.Helper()
	f.newTrigger(metadata...).Until(fmt.Sprint(expected, " jobs"), func(r kedaenv.Reading) bool { return r.Value == expected })
}

// waitForJobsWithoutZero allows errors until the jobs are found, but no other number.
func (f *fixture) waitForJobsWithoutZero(expected float64, metadata ...string) {
	f.t.Helper()
	f.newTrigger(metadata...).Until(fmt.Sprint(expected, " jobs"), func(r kedaenv.Reading) bool {
		require.InDelta(f.t, expected, r.Value, 0)
		return true
	})
}

// requireUnknown fails on any answer, and waits for the error to name the cause.
func (f *fixture) requireUnknown(expectedText string, metadata ...string) {
	f.t.Helper()
	trigger := f.newTrigger(metadata...)
	f.Until("an error with "+expectedText, func() error {
		reading, err := trigger.Read()
		require.Error(f.t, err, "got %+v", reading)
		if strings.Contains(err.Error(), expectedText) {
			return nil
		}
		return err
	})
}

// waitForSamples returns once the exporter has begun and ended that many more samples.
func (f *fixture) waitForSamples(sampleCount float64) {
	f.t.Helper()
	const name = "laravel_queue_exporter_samples_total"
	before, found := f.Scrape().Value(name)
	require.True(f.t, found)
	f.Until("further samples", func() error {
		if current, _ := f.Scrape().Value(name); current <= before+sampleCount {
			return fmt.Errorf("%g so far", current-before)
		}
		return nil
	})
}
