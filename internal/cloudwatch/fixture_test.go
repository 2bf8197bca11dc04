package cloudwatch

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.IsolateAWS()
	os.Exit(m.Run())
}

// reports is a monitor that is ready, and whose answers never change.
type reports []monitor.Report

func (r reports) Pools() []monitor.Report { return r }

func (r reports) NamedPools() map[string]pool.Pool {
	named := map[string]pool.Pool{}
	for _, report := range r {
		if report.Named {
			named[report.Name] = report.Pool
		}
	}
	return named
}

func (reports) Ready() <-chan struct{} {
	ready := make(chan struct{})
	close(ready)
	return ready
}

func idle(name string) monitor.Report {
	return monitor.Report{Name: name, Named: true, Pool: pool.Default(), Oldest: queue.Oldest{Basis: queue.Measured}}
}

// request is a PutMetricData call as it arrived.
type request struct {
	bytes int
	body  putMetricData // zero under the Query protocol
}

type putMetricData struct {
	Namespace  string
	MetricData []struct {
		MetricName        string
		Dimensions        []struct{ Name, Value string }
		Value             *float64
		StorageResolution int
	}
}

// server stands in for CloudWatch.
type server struct {
	url string

	mu       sync.Mutex
	requests []request
	refuse   func(call int, w http.ResponseWriter, r *http.Request) bool
}

func startServer(t *testing.T, refuse func(call int, w http.ResponseWriter, r *http.Request) bool) *server {
	s := &server{refuse: refuse}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := read(t, r)
		s.mu.Lock()
		s.requests = append(s.requests, got)
		call := len(s.requests)
		s.mu.Unlock()
		w.Header().Set("Smithy-Protocol", "rpc-v2-cbor")
		if s.refuse == nil || !s.refuse(call, w, r) {
			w.WriteHeader(http.StatusOK)
		}
	}))
	t.Cleanup(listener.Close)
	s.url = listener.URL
	return s
}

func read(t *testing.T, r *http.Request) request {
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		var err error
		if body, err = gzip.NewReader(body); !assert.NoError(t, err) {
			return request{}
		}
	}
	data, err := io.ReadAll(body)
	assert.NoError(t, err)
	assert.Contains(t, r.Header.Get("Authorization"), "/"+testenv.AWSRegion+"/monitoring/aws4_request")
	got := request{bytes: len(data)}
	if r.Header.Get("Smithy-Protocol") == "rpc-v2-cbor" {
		assert.Equal(t, "/service/GraniteServiceVersion20100801/operation/PutMetricData", r.URL.Path)
		assert.NoError(t, cbor.Unmarshal(data, &got.body))
	}
	return got
}

func (s *server) received() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// points returns the values received, by metric and dimensions, as in "JobsRunnable Pool=mail".
func (s *server) points(t *testing.T) map[string]float64 {
	points := map[string]float64{}
	for _, r := range s.received() {
		for _, datum := range r.body.MetricData {
			key := []string{datum.MetricName}
			for _, dimension := range datum.Dimensions {
				key = append(key, dimension.Name+"="+dimension.Value)
			}
			require.NotNil(t, datum.Value)
			points[strings.Join(key, " ")] = *datum.Value
		}
	}
	return points
}

func answerError(w http.ResponseWriter, status int, code, message string) bool {
	w.WriteHeader(status)
	_ = cbor.NewEncoder(w).Encode(map[string]string{"__type": code, "message": message})
	return true
}

func options(endpoint string, pools ...monitor.Report) Options {
	return Options{Monitor: reports(pools), Namespace: "Laravel/shop", Interval: time.Second, Endpoint: endpoint}
}

func publisher(t *testing.T, opts Options) *Publisher {
	p, err := New(opts)
	require.NoError(t, err)
	return p
}
