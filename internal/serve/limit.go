package serve

import (
	"net/http"
	"time"
)

const (
	// maxConcurrentResponses is low, since each holds a snapshot of every queue in memory until it is written.
	maxConcurrentResponses = 4
	slotTimeout            = 10 * time.Second
	// A response must be written within responseTimeout, and its client must never stop reading for stallTimeout.
	responseTimeout = time.Minute
	stallTimeout    = 5 * time.Second
)

// limitConcurrency bounds the memory that slow or numerous clients can make a handler hold.
func limitConcurrency(handler http.Handler) http.Handler {
	slots := make(chan struct{}, maxConcurrentResponses)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			handler.ServeHTTP(&deadlineWriter{ResponseWriter: w, deadline: time.Now().Add(responseTimeout)}, r)
		case <-time.After(slotTimeout):
			w.Header().Set("Retry-After", "5")
			http.Error(w, "too many concurrent requests for "+r.URL.Path+"; retry, or poll less often", http.StatusServiceUnavailable)
		case <-r.Context().Done():
			http.Error(w, "the request was canceled, or the exporter is shutting down", http.StatusServiceUnavailable)
		}
	})
}

// deadlineWriter gives each write stallTimeout, up to the deadline of the whole response.
type deadlineWriter struct {
	http.ResponseWriter
	deadline time.Time
}

func (w *deadlineWriter) Write(data []byte) (int, error) {
	timeout := min(stallTimeout, time.Until(w.deadline))
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(timeout)) // A closed connection fails the write too.
	return w.ResponseWriter.Write(data)
}
