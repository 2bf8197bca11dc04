package redis

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

const maxListingAge = 15 * time.Second

// databaseReader reads keys in any database of the server. One goroutine uses it at a time, but for fetchOthers.
type databaseReader struct {
	conn  *redisconn.Client
	meter *meter
	// client is a separate one, so that no other read can find itself in the wrong database.
	client   *redisconn.Client
	others   []int
	listedAt time.Time
}

// fetchOthers lists the other databases that hold keys, smallest first.
func (d *databaseReader) fetchOthers(ctx context.Context) ([]int, error) {
	if d.conn.Options().Cluster {
		return nil, nil
	}
	d.meter.commands.Add(1)
	info, err := d.conn.InfoMap(ctx, "keyspace").Result()
	keyCounts := map[int]int{}
	for name, fields := range info["Keyspace"] {
		var db, keyCount int
		_, parseErr := fmt.Sscanf(name+":"+fields, "db%d:keys=%d", &db, &keyCount)
		if parseErr == nil && db != d.conn.Options().DB {
			keyCounts[db] = keyCount
		}
	}
	return slices.SortedFunc(maps.Keys(keyCounts), func(a, b int) int { return cmp.Or(keyCounts[a]-keyCounts[b], a-b) }), err
}

// listOthers is fetchOthers with a cache. It is empty where the server refuses INFO.
func (d *databaseReader) listOthers(ctx context.Context, now time.Time) []int {
	if now.Sub(d.listedAt) >= maxListingAge {
		d.others, _ = d.fetchOthers(ctx)
		d.listedAt = now
	}
	return d.others
}

// execute sends a pipeline that selects its databases itself. The caller checks each command's error.
func (d *databaseReader) execute(ctx context.Context, queueCommands func(redis.Pipeliner)) {
	if d.client == nil {
		client, err := redisconn.New(d.conn.Options())
		if err != nil {
			return // A password or certificate file may be away for a moment.
		}
		d.client = client
	}
	pipe := d.client.Pipeline()
	queueCommands(pipe)
	d.meter.commands.Add(uint64(pipe.Len()))
	_, _ = pipe.Exec(ctx)
}

func (d *databaseReader) close() {
	if d.client != nil {
		_ = d.client.Close()
	}
}
