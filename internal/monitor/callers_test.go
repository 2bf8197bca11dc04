package monitor_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

func TestRefusalIsListedUntilItsTriggerIsFixed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, connection("redis", &store{jobs: map[string]int64{"default": 1}}))
		caller := monitor.Caller{Namespace: "shop", Name: "worker"}
		poll := func(hasInvalidTrigger bool) {
			pass(30 * time.Second)
			if hasInvalidTrigger {
				w.RecordRefusal(caller, pool.Default(), errors.New("unknown setting"))
			}
			_, err := w.askAs(caller, "default")
			require.NoError(t, err)
		}
		for range 5 {
			poll(true)
			require.Len(t, w.Pools(), 2, "a valid trigger does not hide the object's invalid one")
		}
		assert.True(t, monitor.IsRefusal(w.Pools()[1].Err))
		for range 3 {
			poll(false)
		}
		require.Len(t, w.Pools(), 1)
		assert.NoError(t, w.Pools()[0].Err)
	})
}

func TestRefusalsAreBoundedAndDisplaceNoValidCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, connection("redis", &store{jobs: map[string]int64{"default": 1}}))
		for i := range monitor.MaxCallers {
			w.RecordRefusal(monitor.Caller{Name: fmt.Sprint("invalid", i)}, pool.Default(), errors.New(strings.Repeat("x", 5000)))
		}
		_, err := w.askAs(monitor.Caller{Name: "valid"}, "default")
		require.NoError(t, err)
		require.Len(t, w.Pools(), monitor.MaxRefusedCallers+1)
		assert.Less(t, len(w.Pools()[0].Err.Error()), 1100)
		pass(11 * time.Minute)
		assert.Empty(t, w.Pools())
	})
}
