package redis

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// Tracking announces the writes of every database, so a second application
// with the same prefix in another one would add to our counts. A line that is
// found there too is "shadowed": its writes still say when to read, but are not counted.
const (
	shadowMemory = 24 * time.Hour
	// shadowEvery is the samples between two looks at the other databases.
	shadowEvery    = 3
	maxShadowLines = 8
)

func (l *line) shadowed(now time.Time) bool { return now.Sub(l.shadowedAt) < shadowMemory }

// shadowWatch looks for lines in the server's other databases. It only
// improves counts, so a server that refuses it is left at that.
type shadowWatch struct {
	databases *databaseReader
	samples   int
}

// check takes lines whose reserved set was announced as written.
func (w *shadowWatch) check(ctx context.Context, now time.Time, lines []*line) {
	if len(lines) == 0 {
		return
	}
	w.samples++
	if w.samples%shadowEvery != 1 {
		return
	}
	databases := w.databases.listOthers(ctx, now)
	if len(databases) == 0 {
		return
	}
	type look struct {
		line     *line
		selected *redis.StatusCmd
		exists   *redis.IntCmd
	}
	var looks []look
	w.databases.execute(ctx, func(pipe redis.Pipeliner) {
		for _, db := range databases {
			selected := pipe.Select(ctx, db)
			for _, l := range lines[:min(len(lines), maxShadowLines)] {
				looks = append(looks, look{l, selected, pipe.Exists(ctx, l.key)}, look{l, selected, pipe.Exists(ctx, l.key+reservedSuffix)})
			}
		}
	})
	for _, look := range looks {
		if look.selected.Err() == nil && look.exists.Val() > 0 {
			look.line.shadowedAt = now
		}
	}
}
