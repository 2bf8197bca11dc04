package testenv

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// HorizonPrefix is a stock application's Horizon prefix.
const HorizonPrefix = "laravel_horizon:"

// Horizon makes the writes that Laravel Horizon makes under one prefix, without
// PHP and without TTLs, so that a test's clock decides what is stale. Change
// its fields before use; its methods are then safe for concurrent use.
type Horizon struct {
	Client  redis.Cmdable
	Prefix  string
	Now     func() time.Time // time.Now
	OnError func(error)      // fails the test
}

// Master describes an `artisan horizon` process.
type Master struct {
	Name        string // without a colon
	Paused      bool
	Supervisors []Supervisor
}

// Supervisor describes one of a master's supervisors.
type Supervisor struct {
	Name       string         // empty: supervisor-1
	Connection string         // empty: redis
	Processes  map[string]int // by queue, or by comma list for a supervisor that does not balance
	Balance    string         // auto or simple; empty for none
	Max        int            // 0: the sum of Processes
	Timeout    int            // seconds; 0: 60
	Paused     bool
	Force      bool
	Missing    bool // its master lists it, but it writes nothing
}

// NewHorizon returns a writer for one HORIZON_PREFIX.
func NewHorizon(t T, client redis.Cmdable, prefix string) *Horizon {
	return &Horizon{Client: client, Prefix: prefix, Now: time.Now, OnError: func(err error) { t.Errorf("writing under %s: %v", prefix, err) }}
}

// Horizon returns a writer for db 0 under the stock HorizonPrefix.
func (r *Redis) Horizon() *Horizon { return NewHorizon(r.t, r.Client, HorizonPrefix) }

func (m Master) fullName(s Supervisor) string {
	if s.Name == "" {
		s.Name = "supervisor-1"
	}
	return m.Name + ":" + s.Name
}

// Beat writes one heartbeat of each master and its supervisors. It counts as live for 15 s.
func (h *Horizon) Beat(masters ...Master) {
	now := float64(h.Now().Unix())
	h.write(func(ctx context.Context, pipe redis.Pipeliner) {
		for _, m := range masters {
			listed := []string{}
			for _, s := range m.Supervisors {
				name := m.fullName(s)
				if listed = append(listed, name); s.Missing {
					continue
				}
				pools, options := s.encode(name)
				pipe.HSet(ctx, h.Prefix+"supervisor:"+name, "name", name, "master", m.Name, "pid", 2,
					"status", processStatus(m.Paused || s.Paused), "processes", pools, "options", options)
				pipe.ZAdd(ctx, h.Prefix+"supervisors", redis.Z{Score: now, Member: name})
			}
			pipe.HSet(ctx, h.Prefix+"master:"+m.Name, "name", m.Name, "environment", "production", "pid", 1,
				"status", processStatus(m.Paused), "supervisors", toJSON(listed))
			pipe.ZAdd(ctx, h.Prefix+"masters", redis.Z{Score: now, Member: m.Name})
		}
	})
}

func (s Supervisor) encode(name string) (pools, options string) {
	if s.Connection == "" {
		s.Connection = "redis"
	}
	if s.Timeout == 0 {
		s.Timeout = 60
	}
	byPool, total := map[string]int{}, 0
	var queues []string
	for list, n := range s.Processes {
		byPool[s.Connection+":"+list], total, queues = n, total+n, append(queues, list)
	}
	if s.Max == 0 {
		s.Max = total
	}
	var strategy any
	if s.Balance == "auto" {
		strategy = "time"
	}
	return toJSON(byPool), toJSON(map[string]any{
		"name": name, "balance": s.Balance, "autoScalingStrategy": strategy, "connection": s.Connection, "queue": strings.Join(queues, ","),
		"force": s.Force, "minProcesses": "1", "maxProcesses": strconv.Itoa(s.Max), "timeout": strconv.Itoa(s.Timeout),
	})
}

func processStatus(paused bool) string {
	if paused {
		return "paused"
	}
	return "running"
}

// KeepBeating beats now, and then every second until the test ends or stop is called.
func (h *Horizon) KeepBeating(t T, masters ...Master) (stop func()) {
	h.Beat(masters...)
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ticks:
				h.Beat(masters...)
			case <-ctx.Done():
				return
			}
		}
	}()
	stop = func() { cancel(); <-stopped }
	t.Cleanup(stop)
	return stop
}

// Terminate removes a master's records, as SIGTERM does.
func (h *Horizon) Terminate(m Master) {
	h.write(func(ctx context.Context, pipe redis.Pipeliner) {
		for _, s := range m.Supervisors {
			pipe.Del(ctx, h.Prefix+"supervisor:"+m.fullName(s))
			pipe.ZRem(ctx, h.Prefix+"supervisors", m.fullName(s))
		}
		pipe.Del(ctx, h.Prefix+"master:"+m.Name)
		pipe.ZRem(ctx, h.Prefix+"masters", m.Name)
	})
}

// Snapshot does what horizon:snapshot does.
func (h *Horizon) Snapshot() {
	now := h.Now().Unix()
	h.write(func(ctx context.Context, pipe redis.Pipeliner) {
		for _, key := range h.measured() {
			values := h.Client.HMGet(ctx, key, "throughput", "runtime").Val()
			snapshots := h.Prefix + "snapshot:" + strings.TrimPrefix(key, h.Prefix)
			pipe.Del(ctx, key)
			pipe.ZAdd(ctx, snapshots, redis.Z{Score: float64(now), Member: toJSON(map[string]any{"throughput": values[0], "runtime": values[1], "time": now})})
			pipe.ZRemRangeByRank(ctx, snapshots, 0, -25)
		}
		pipe.Set(ctx, h.Prefix+"last_snapshot_at", now, 0)
	})
}

// ClearMetrics does what horizon:clear-metrics does.
func (h *Horizon) ClearMetrics() {
	h.write(func(ctx context.Context, pipe redis.Pipeliner) {
		for _, key := range h.measured() {
			pipe.Del(ctx, key)
			pipe.Del(ctx, h.Prefix+"snapshot:"+strings.TrimPrefix(key, h.Prefix))
		}
		for _, key := range []string{"last_snapshot_at", "measured_jobs", "measured_queues"} {
			pipe.Del(ctx, h.Prefix+key)
		}
	})
}

func (h *Horizon) measured() (keys []string) {
	for _, set := range []string{"measured_jobs", "measured_queues"} {
		members, err := h.Client.SMembers(context.Background(), h.Prefix+set).Result()
		h.check(err)
		keys = append(keys, members...)
	}
	return keys
}

// Trim removes the records of jobs that were pushed, or ended, more than age ago, as a master and the TTLs do.
func (h *Horizon) Trim(age time.Duration) {
	old := &redis.ZRangeBy{Min: "-" + phpTime(h.Now().Add(-age)), Max: "+inf"}
	h.write(func(ctx context.Context, pipe redis.Pipeliner) {
		for _, set := range []string{"pending_jobs", "completed_jobs", "silenced_jobs", "failed_jobs"} {
			for _, id := range h.Client.ZRangeByScore(ctx, h.Prefix+set, old).Val() {
				pipe.Del(ctx, h.Prefix+id)
			}
			pipe.ZRemRangeByScore(ctx, h.Prefix+set, old.Min, old.Max)
		}
		pipe.ZRemRangeByScore(ctx, h.Prefix+"recent_jobs", old.Min, old.Max)
		pipe.ZRemRangeByScore(ctx, h.Prefix+"recent_failed_jobs", old.Min, old.Max)
	})
}

// Monitor starts monitoring a tag.
func (h *Horizon) Monitor(tag string) {
	h.check(h.Client.SAdd(context.Background(), h.Prefix+"monitoring", tag).Err())
}

func (h *Horizon) write(commands func(ctx context.Context, pipe redis.Pipeliner)) {
	pipe := h.Client.Pipeline()
	commands(context.Background(), pipe)
	_, err := pipe.Exec(context.Background())
	h.check(err)
}

func (h *Horizon) check(err error) {
	if err != nil && !errors.Is(err, redis.Nil) {
		h.OnError(err)
	}
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// phpTime is microtime(true) as PHP prints it.
func phpTime(t time.Time) string { return strconv.FormatFloat(float64(t.UnixMicro())/1e6, 'f', 4, 64) }
