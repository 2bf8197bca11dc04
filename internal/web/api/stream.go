package api

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"iter"
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// OverviewStream encodes as an Overview, and describes each queue and pool only as it is written.
type OverviewStream struct {
	*Overview
	Queues lazyList[Queue] `json:"queues"`
	Pools  lazyList[Pool]  `json:"pools"`
	// GetTrend, if set, gives each queue's Trend.
	GetTrend func(queue.ID) Series `json:"-"`
}

// lazyList is a JSON array whose items are made one at a time.
type lazyList[T any] iter.Seq[T]

func mapLazily[In, Out any](items []In, convert func(In) Out) lazyList[Out] {
	return func(yield func(Out) bool) {
		for _, item := range items {
			if !yield(convert(item)) {
				return
			}
		}
	}
}

func (l lazyList[T]) collect() []T { return slices.AppendSeq([]T{}, iter.Seq[T](l)) }

// MarshalJSONTo implements json.MarshalerTo.
func (l lazyList[T]) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for item := range l {
		if err := json.MarshalEncode(encoder, &item); err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndArray)
}
