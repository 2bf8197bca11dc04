// Package web serves the status page and the JSON API. Both read the latest
// snapshots, and never a store.
package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/doctor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/monitor"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/web/api"
)

// Monitor is the part of *monitor.Monitor that the handler reads.
type Monitor interface {
	View() queue.View
	Pools() []monitor.Report
	NamedPools() map[string]pool.Pool
	Ask(ctx context.Context, caller monitor.Caller, p pool.Pool) (monitor.Report, error)
}

// Options configure a Handler.
type Options struct {
	Monitor Monitor
	// Findings returns the doctor's latest findings at once. Nil means that no checks run.
	Findings func() []doctor.Finding
	// Scaler goes into the ScaledObject of each queue.
	Scaler ScalerEndpoint
	// HistoryStep is the time between the charts' points; 0 means 5 s.
	HistoryStep time.Duration
}

// Handler serves / and everything below /api/ and /assets/.
type Handler struct {
	opts    Options
	history *history
	mux     *http.ServeMux
}

// New returns a handler. Its charts stay empty unless Run is called.
func New(opts Options) *Handler {
	h := &Handler{opts: opts, history: newHistory(opts.HistoryStep), mux: http.NewServeMux()}
	h.mux.Handle("GET "+api.QueuesPath, endpoint(h.overview))
	h.mux.Handle("GET "+api.QueuePath, endpoint(h.detail))
	h.mux.Handle("GET "+api.DemandPath, endpoint(h.demand))
	h.mux.Handle("GET "+api.FindingsPath, endpoint(h.findings))
	mountPage(h.mux)
	return h
}

// Run records the charts' history until ctx ends.
func (h *Handler) Run(ctx context.Context) {
	ticker := time.NewTicker(h.history.step)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			h.history.record(h.opts.Monitor.View())
		}
	}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	h.mux.ServeHTTP(w, r)
}

func (h *Handler) overview(_ context.Context, params url.Values) (any, *api.Error) {
	query, err := api.ParseQuery(params)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, err)
	}
	overview := api.NewOverviewStream(h.opts.Monitor.View(), h.opts.Monitor.Pools(), query)
	if query.Trend {
		overview.GetTrend = h.history.trend
	}
	return overview, nil
}

func (h *Handler) detail(_ context.Context, params url.Values) (any, *api.Error) {
	if !params.Has("connection") || !params.Has("queue") {
		return nil, refuse(http.StatusBadRequest, errors.New("want the parameters connection and queue, and prefix if the queue has one"))
	}
	id := queue.ID{Connection: params.Get("connection"), Prefix: params.Get("prefix"), Name: params.Get("queue")}
	detail := api.NewDetail(h.opts.Monitor.View(), id)
	if detail == nil {
		return nil, refuse(http.StatusNotFound, fmt.Errorf("no queue %q is known under prefix %q of connection %q", id.Name, id.Prefix, id.Connection))
	}
	id = detail.ID()
	detail.History = h.history.of(id)
	var err error
	if detail.ScaledObject, err = scaledObject(id, h.opts.Scaler); err != nil {
		detail.ScaledObjectError = err.Error()
	}
	return detail, nil
}

func (h *Handler) demand(ctx context.Context, params url.Values) (any, *api.Error) {
	settings := make(map[string]string, len(params))
	for key := range params {
		settings[key] = params.Get(key)
	}
	p, err := pool.Parse(settings, h.opts.Monitor.NamedPools())
	if err != nil {
		return nil, refuse(http.StatusBadRequest, err)
	}
	report, err := h.opts.Monitor.Ask(ctx, monitor.Caller{}, p)
	switch {
	case err == nil:
		return api.NewPool(report), nil
	case errors.Is(err, monitor.ErrInvalid):
		return nil, refuse(http.StatusBadRequest, err)
	case errors.Is(err, monitor.ErrForbidden):
		return nil, refuse(http.StatusForbidden, err)
	case errors.Is(err, monitor.ErrLimit):
		return nil, refuse(http.StatusTooManyRequests, err)
	}
	return nil, refuse(http.StatusServiceUnavailable, err)
}

func (h *Handler) findings(context.Context, url.Values) (any, *api.Error) {
	if h.opts.Findings == nil {
		return nil, refuse(http.StatusNotFound, errors.New("this exporter does not run the doctor's checks"))
	}
	return doctor.NewReport(h.opts.Findings()), nil
}
