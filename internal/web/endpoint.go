package web

import (
	"bufio"
	"context"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/web/api"
)

// endpoint answers a GET request with a document or an error, both as JSON.
type endpoint func(ctx context.Context, params url.Values) (any, *api.Error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	document, refusal := e.answer(r)
	if refusal == nil {
		err := writeDocument(w, document)
		if err == nil {
			return
		}
		refusal = refuse(http.StatusInternalServerError, err)
	}
	w.WriteHeader(refusal.Status)
	_ = json.NewEncoder(w).Encode(refusal)
}

// writeDocument encodes as it writes. It returns an error only while nothing has been sent.
func writeDocument(w io.Writer, document any) error {
	sent := &countingWriter{Writer: w}
	buffered := bufio.NewWriterSize(sent, responseBufferSize)
	err := jsonv2.MarshalWrite(buffered, document, json.DefaultOptionsV1())
	if err != nil && sent.byteCount > 0 {
		panic(http.ErrAbortHandler) // The client must not take a truncated document for a whole one.
	}
	if err == nil {
		_ = buffered.WriteByte('\n')
		_ = buffered.Flush() // The client has gone.
	}
	return err
}

const responseBufferSize = 64 << 10

type countingWriter struct {
	io.Writer
	byteCount int
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.byteCount += len(data)
	return w.Writer.Write(data)
}

func (e endpoint) answer(r *http.Request) (any, *api.Error) {
	// Asking about a pool makes us follow its queues, which another site's page must not be able to cause.
	if site := r.Header.Get("Sec-Fetch-Site"); (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document" {
		return nil, refuse(http.StatusForbidden, errors.New("the API does not answer other sites' pages"))
	}
	params, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, fmt.Errorf("query string: %w", err))
	}
	for key, values := range params {
		if len(values) > 1 {
			return nil, refuse(http.StatusBadRequest, fmt.Errorf("parameter %q is given %d times: give it once, with commas between several queues", key, len(values)))
		}
	}
	return e(r.Context(), params)
}

func refuse(status int, err error) *api.Error {
	return &api.Error{Status: status, Message: err.Error()}
}
