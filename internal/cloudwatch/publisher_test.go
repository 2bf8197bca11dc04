package cloudwatch

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestDefaultProtocolCarriesAPoolsNumbers(t *testing.T) {
	busy := idle("mail")
	busy.Pool.WorkersPerReplica = 4
	busy.Value, busy.Runnable, busy.Backlog, busy.Wait = 9, 120, 360.5, 40.25
	busy.Oldest.Since = time.Now().Add(-time.Hour)
	s := startServer(t, nil)
	p := publisher(t, options(s.url, busy))
	require.NoError(t, p.Publish(t.Context()))

	points := s.points(t)
	assert.GreaterOrEqual(t, points["OldestJobAgeSeconds Pool=mail"], 3600.0)
	delete(points, "OldestJobAgeSeconds Pool=mail")
	assert.Equal(t, map[string]float64{
		"ReplicasNeeded Pool=mail": 3, "JobsRunnable Pool=mail": 120, "BacklogSeconds Pool=mail": 360.5, "WaitSeconds Pool=mail": 40.25,
	}, points)
	assert.Equal(t, "Laravel/shop", s.received()[0].body.Namespace)
	assert.Equal(t, 5.0, testutil.ToFloat64(p.points))
}

func TestIdleIsZeroAndUnknownIsNothing(t *testing.T) {
	unreadable, caller, partly := idle("unreadable"), idle("shop/worker"), idle("partly")
	unreadable.Err, caller.Named = monitor.ErrUnknown, false
	partly.Oldest.Basis, partly.Backlog, partly.Wait = queue.Unknown, math.NaN(), math.Inf(1)
	s := startServer(t, nil)

	require.NoError(t, publisher(t, options(s.url, unreadable, caller)).Publish(t.Context()))
	assert.Empty(t, s.received())

	require.NoError(t, publisher(t, options(s.url, idle("idle"), unreadable, caller, partly)).Publish(t.Context()))
	assert.Equal(t, map[string]float64{
		"ReplicasNeeded Pool=idle": 0, "JobsRunnable Pool=idle": 0, "BacklogSeconds Pool=idle": 0, "WaitSeconds Pool=idle": 0,
		"OldestJobAgeSeconds Pool=idle": 0, "ReplicasNeeded Pool=partly": 0, "JobsRunnable Pool=partly": 0,
	}, s.points(t))
}

func TestOptionsChooseWhatIsPaidFor(t *testing.T) {
	s := startServer(t, nil)
	opts := options(s.url, idle("mail"), idle("reports"))
	opts.Pools, opts.Metrics = []string{"mail"}, []string{"ReplicasNeeded"}
	opts.Dimensions, opts.HighResolution = []string{"Stage = a=b"}, true
	require.NoError(t, publisher(t, opts).Publish(t.Context()))

	assert.Equal(t, map[string]float64{"ReplicasNeeded Pool=mail Stage=a=b": 0}, s.points(t))
	assert.Equal(t, 1, s.received()[0].body.MetricData[0].StorageResolution)
}

func manyPools(n int) []monitor.Report {
	pools := make([]monitor.Report, n)
	for i := range pools {
		pools[i] = idle(fmt.Sprintf("%063d", i))
	}
	return pools
}

func TestRequestsHoldAtMostAThousandPoints(t *testing.T) {
	s := startServer(t, nil)
	require.NoError(t, publisher(t, options(s.url, manyPools(450)...)).Publish(t.Context()))
	var sizes []int
	for _, r := range s.received() {
		sizes = append(sizes, len(r.body.MetricData))
	}
	assert.Equal(t, []int{1000, 1000, 250}, sizes)
	assert.Len(t, s.points(t), 2250)
}

func TestRequestsStayUnderAMegabyte(t *testing.T) {
	for dimensions, pools := range map[int]int{0: 200, 1: 60, maxDimensions: 6} {
		for _, protocol := range []string{CBOR, Query} {
			s := startServer(t, nil)
			opts := options(s.url, manyPools(pools)...)
			opts.Protocol = protocol
			for i := range dimensions {
				opts.Dimensions = append(opts.Dimensions, fmt.Sprintf("%s%02d=%s", strings.Repeat("&", 253), i, strings.Repeat("&", 1024)))
			}
			require.NoError(t, publisher(t, opts).Publish(t.Context()))
			require.NotEmpty(t, s.received())
			for _, r := range s.received() {
				assert.LessOrEqual(t, r.bytes, maxRequestBytes, "%d dimensions in %s", dimensions, protocol)
			}
		}
	}
}

func TestThrottledRequestIsRetried(t *testing.T) {
	t.Parallel()
	s := startServer(t, func(call int, w http.ResponseWriter, _ *http.Request) bool {
		return call == 1 && answerError(w, http.StatusBadRequest, "Throttling", "Rate exceeded")
	})
	p := publisher(t, options(s.url, idle("mail")))
	require.NoError(t, p.Publish(t.Context()))
	assert.Len(t, s.received(), 2)
	assert.Zero(t, testutil.ToFloat64(p.failures))
}

func TestRefusedRequestIsCountedAndSparesTheOthers(t *testing.T) {
	s := startServer(t, func(call int, w http.ResponseWriter, _ *http.Request) bool {
		return call == 1 && answerError(w, http.StatusForbidden, "AccessDenied", "x-amz-security-token:secret")
	})
	p := publisher(t, options(s.url, manyPools(201)...))
	assert.EqualError(t, p.Publish(t.Context()), "AWS answered AccessDenied; the credentials need cloudwatch:PutMetricData for this namespace and region")
	assert.Equal(t, 1.0, testutil.ToFloat64(p.failures))
	assert.Equal(t, 5.0, testutil.ToFloat64(p.points))
}

func TestRunLogsAnOutageOnceAndStopsInsideAHungRequest(t *testing.T) {
	t.Parallel()
	const hung = 4
	s := startServer(t, func(call int, w http.ResponseWriter, r *http.Request) bool {
		if call >= hung {
			<-r.Context().Done()
		}
		return call <= 2 && answerError(w, http.StatusForbidden, "AccessDenied", "")
	})
	var log bytes.Buffer
	opts := options(s.url, idle("mail"))
	opts.Logger = slog.New(slog.NewTextHandler(&log, nil))
	p := publisher(t, opts)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		assert.Eventually(t, func() bool { return len(s.received()) >= hung }, testenv.Patience, 20*time.Millisecond)
	}()
	p.Run(ctx)

	assert.Equal(t, 1, strings.Count(log.String(), "Cannot publish"), log.String())
	assert.Equal(t, 1, strings.Count(log.String(), "no longer fails"), log.String())
}

func TestMistakesNameTheFlag(t *testing.T) {
	for want, change := range map[string]func(o *Options){
		`--cloudwatch.namespace: got "AWS/ECS"`:                       func(o *Options) { o.Namespace = "AWS/ECS" },
		`--cloudwatch.namespace: got "café"`:                          func(o *Options) { o.Namespace = "café" },
		"only named pools are published, and there are none":          func(o *Options) { o.Monitor = reports{} },
		"--cloudwatch.interval: got 5m0s, want 1s to 1m":              func(o *Options) { o.Interval = 5 * time.Minute },
		`no pool is named "mial"; the pools are ["mail"]`:             func(o *Options) { o.Pools = []string{"mial"} },
		`--cloudwatch.metric: got "Jobs", want one of ReplicasNeeded`: func(o *Options) { o.Metrics = []string{"Jobs"} },
		`got "Stage", want NAME=VALUE`:                                func(o *Options) { o.Dimensions = []string{"Stage"} },
		`got ":a=b", want NAME=VALUE`:                                 func(o *Options) { o.Dimensions = []string{":a=b"} },
		`every point already has "Pool"`:                              func(o *Options) { o.Dimensions = []string{"Pool=x"} },
		"given 30 times, and the limit is 29":                         func(o *Options) { o.Dimensions = make([]string, 30) },
		"--cloudwatch.endpoint: want a URL":                           func(o *Options) { o.Endpoint = "localhost:1" },
	} {
		opts := options("", idle("mail"))
		change(&opts)
		_, err := New(opts)
		assert.ErrorContains(t, err, want)
	}
}

func TestRegionIsRequired(t *testing.T) {
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	_, err := New(options("", idle("mail")))
	assert.EqualError(t, err, "CloudWatch has no region: set --cloudwatch.region or AWS_REGION")
}
