// Package api defines the exporter's JSON API: its documents, how they are made
// from snapshots, and a client. Whatever is unknown is null, never 0.
package api

import (
	"time"
)

// The API's paths, below the exporter's root.
const (
	QueuesPath   = "/api/v1/queues"
	QueuePath    = "/api/v1/queue"
	DemandPath   = "/api/v1/demand"
	FindingsPath = "/api/v1/findings" // a doctor.Report
)

// Overview is the document at QueuesPath.
type Overview struct {
	Time        time.Time    `json:"time"`
	Summary     Summary      `json:"summary"`
	Connections []Connection `json:"connections"`
	// Matched and MatchedPools count what fits the Query, before its Limit.
	Matched      int       `json:"matched"`
	MatchedPools int       `json:"matchedPools"`
	Queues       []Queue   `json:"queues"`
	Pools        []Pool    `json:"pools"`
	Horizon      []Horizon `json:"horizon"`
}

// Summary covers every queue, whatever the Query.
type Summary struct {
	// Health is the worst of any queue or connection, and Headline says it in a sentence.
	Health   Health         `json:"health"`
	Headline string         `json:"headline"`
	Queues   map[Health]int `json:"queues"`
	// Totals is nil while any store or queue is unknown, since the sums would be too low.
	Totals *Totals `json:"totals"`
}

// Totals are sums over queues.
type Totals struct {
	Jobs           Jobs     `json:"jobs"`
	BacklogSeconds float64  `json:"backlogSeconds"`
	Enqueued       *float64 `json:"enqueuedPerSecond"`
	Finished       *float64 `json:"finishedPerSecond"`
}

// Connection is one store.
type Connection struct {
	Name   string `json:"name"`
	Driver string `json:"driver"`
	Up     bool   `json:"up"`
	Error  string `json:"error,omitempty"`
	// ReadAt is when the last good sample began.
	ReadAt        *time.Time `json:"readAt"`
	MaxAgeSeconds float64    `json:"maxAgeSeconds"`
	Discovered    bool       `json:"discovered"`
	Tracking      bool       `json:"tracking"`
	Prefixes      []string   `json:"prefixes"`
	// OtherPrefixes hold queues, but are not among the configured ones.
	OtherPrefixes []string `json:"otherPrefixes,omitempty"`
	SkippedQueues int      `json:"skippedQueues"`
	// Warnings holds, by name, the error of each side source that failed.
	Warnings map[string]string `json:"warnings,omitempty"`
}

// QueueID identifies a queue, by the same words as the metrics' labels.
type QueueID struct {
	Connection string `json:"connection"`
	Prefix     string `json:"prefix"`
	Queue      string `json:"queue"`
}

// Queue is one queue. State is nil while it is unknown, and Verdict then says why.
type Queue struct {
	QueueID
	Verdict Verdict `json:"verdict"`
	State   *State  `json:"state"`
	// Trend is the runnable jobs of the last minutes, if the Query asks for it.
	Trend Series `json:"trend,omitempty"`
}

// State is what is known of a queue now.
type State struct {
	Jobs              Jobs     `json:"jobs"`
	OldestAgeSeconds  *float64 `json:"oldestJobAgeSeconds"`
	BacklogSeconds    float64  `json:"backlogSeconds"`
	WaitSeconds       float64  `json:"waitSeconds"`
	TargetWaitSeconds float64  `json:"targetWaitSeconds"`
	Workers           int      `json:"workers"`
	WorkersNeeded     int      `json:"workersNeeded"`
	HeadAttempts      int      `json:"headAttempts"`

	Throughput  *Throughput `json:"throughput"`
	FailedTotal *float64    `json:"failedTotal"`
	Conditions  Conditions  `json:"conditions"`
	Basis       Bases       `json:"basis"`
	Classes     []Class     `json:"classes"`
}

// Jobs are the five disjoint states, and Runnable the sum of pending, due and expired.
type Jobs struct {
	Pending  int64 `json:"pending"`
	Due      int64 `json:"due"`
	Delayed  int64 `json:"delayed"`
	Reserved int64 `json:"reserved"`
	Expired  int64 `json:"expired"`
	Runnable int64 `json:"runnable"`
}

// Throughput holds recent rates, and counters since the exporter's start.
type Throughput struct {
	Enqueued      float64 `json:"enqueuedPerSecond"`
	Finished      float64 `json:"finishedPerSecond"`
	Released      float64 `json:"releasedPerSecond"`
	EnqueuedTotal float64 `json:"enqueuedTotal"`
	FinishedTotal float64 `json:"finishedTotal"`
	ReleasedTotal float64 `json:"releasedTotal"`
}

// Conditions mirror the metric laravel_queue_condition.
type Conditions struct {
	Paused            *bool `json:"paused"`
	Stalled           bool  `json:"stalled"`
	DownstreamLimited bool  `json:"downstreamLimited"`
	Churning          bool  `json:"churning"`
	NeverSeen         bool  `json:"neverSeen"`
}

// Bases say whether each quantity is measured, estimated, assumed or unknown.
type Bases struct {
	Throughput string `json:"throughput"`
	Runtime    string `json:"runtime"`
	Age        string `json:"age"`
}

// Assumed is the basis of a figure that rests on a default, and not on anything seen.
const Assumed = "assumed"

// Class is one job class on one queue.
type Class struct {
	Name           string  `json:"name"`
	RuntimeSeconds float64 `json:"runtimeSeconds"`
	Basis          string  `json:"basis"`
	Waiting        float64 `json:"waiting"`
	BacklogSeconds float64 `json:"backlogSeconds"`
	Running        int     `json:"running"`
}

// Pool is the document at DemandPath. Demand is nil while it is unknown, and Error then says why.
type Pool struct {
	// Name is that of a pool from the config file, or a caller's namespace/name.
	Name              string   `json:"name"`
	Named             bool     `json:"named"`
	Queues            []string `json:"queues"`
	Connection        string   `json:"connection,omitempty"`
	Prefix            *string  `json:"prefix,omitempty"`
	TargetWaitSeconds float64  `json:"targetWaitSeconds,omitempty"`
	WorkersPerReplica int      `json:"workersPerReplica"`
	MaxWorkers        int      `json:"maxWorkers,omitempty"`
	Demand            *Demand  `json:"demand"`
	Error             string   `json:"error,omitempty"`
	// Refused says that Error is caused by the pool's settings or its caller's namespace.
	Refused bool `json:"refused,omitempty"`
	// RequestedAt is when the caller last polled this replica.
	RequestedAt time.Time `json:"requestedAt,omitzero"`
}

// Demand is the workers that a pool needs, and why.
type Demand struct {
	Workers int  `json:"workers"`
	Active  bool `json:"active"`
	// Value is the pool's chosen Metric, and Replicas what an autoscaler makes of it.
	Metric   string  `json:"metric"`
	Value    float64 `json:"value"`
	Replicas int     `json:"replicas"`
	Terms    []Term  `json:"terms"`
}

// Term is one part of, or limit on, a demand.
type Term struct {
	Name    string  `json:"name"`
	Workers float64 `json:"workers"`
	Effect  Effect  `json:"effect"`
	Meaning string  `json:"meaning"`
}

// Effect is what a Term does to a demand.
type Effect string

// The effects.
const (
	Adds      Effect = "adds"
	Sums      Effect = "sums" // the total of those that add
	Subtracts Effect = "subtracts"
	Caps      Effect = "caps"
)

// Horizon is Horizon's own state under one of its prefixes.
type Horizon struct {
	Connection  string       `json:"connection"`
	Prefix      string       `json:"prefix"`
	Masters     []Master     `json:"masters"`
	Supervisors []Supervisor `json:"supervisors"`
}

// Master is a live `artisan horizon` process.
type Master struct {
	Name               string   `json:"name"`
	Paused             bool     `json:"paused"`
	MissingSupervisors []string `json:"missingSupervisors"`
}

// Supervisor is a live Horizon supervisor.
type Supervisor struct {
	Name         string   `json:"name"`
	Master       string   `json:"master"`
	Paused       bool     `json:"paused"`
	Balance      string   `json:"balance"`
	Queues       []string `json:"queues"`
	Processes    int      `json:"processes"`
	MaxProcesses int      `json:"maxProcesses"`
}

// Detail is the document at QueuePath: one queue in depth.
type Detail struct {
	Time time.Time `json:"time"`
	Queue
	// Demand is that of a pool that serves this queue alone.
	Demand  *Demand `json:"demand"`
	History History `json:"history"`
	// ScaledObject is a KEDA manifest for the queue. Where no trigger can name
	// the queue it is empty, and ScaledObjectError says why.
	ScaledObject      string `json:"scaledObject,omitempty"`
	ScaledObjectError string `json:"scaledObjectError,omitempty"`
}

// History holds a queue's last minutes, oldest first, one point every StepSeconds up to End.
type History struct {
	End              time.Time `json:"end"`
	StepSeconds      float64   `json:"stepSeconds"`
	Runnable         Series    `json:"runnable"`
	OldestAgeSeconds Series    `json:"oldestJobAgeSeconds"`
	WaitSeconds      Series    `json:"waitSeconds"`
	Enqueued         Series    `json:"enqueuedPerSecond"`
	Finished         Series    `json:"finishedPerSecond"`
	Workers          Series    `json:"workers"`
	WorkersNeeded    Series    `json:"workersNeeded"`
}

// Series is a run of points, with nil where the value was unknown.
type Series []*float32

// Error is the body of every reply other than 200.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }
