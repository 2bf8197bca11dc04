package testenv_test

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

// outcomeRecorder is a test that notes how it was ended.
type outcomeRecorder struct {
	*testing.T
	outcome string
}

func (r *outcomeRecorder) Skipf(string, ...any) {
	r.outcome = "skipped"
	runtime.Goexit()
}

func (r *outcomeRecorder) Fatalf(string, ...any) {
	r.outcome = "failed"
	runtime.Goexit()
}

func TestMissingProgramIsSkippedAndListedExceptInCI(t *testing.T) {
	log := filepath.Join(t.TempDir(), "skipped.log")
	t.Setenv("LQE_SKIPPED_LOG", log)
	for ci, expected := range map[string]string{"": "skipped", "true": "failed"} {
		t.Setenv("CI", ci)
		recorder := &outcomeRecorder{T: t}
		var test sync.WaitGroup
		test.Go(func() { testenv.Tool(recorder, "no-such-server") })
		test.Wait()
		assert.Equal(t, expected, recorder.outcome)
	}
	listed, err := os.ReadFile(log)
	require.NoError(t, err)
	assert.Equal(t, "  needs no-such-server: "+t.Name()+"\n", string(listed))
}
