package database

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source/pause"
)

const (
	// maxCacheKeyBytes is the size of the key column: 255 characters of up to 4 bytes.
	maxCacheKeyBytes = 4 * 255
	// maxCachePages bounds one read, at more keys than there can be queues.
	maxCachePages = 1000
)

// cacheStore reads ranges of the cache table's primary key, whatever the table's size.
type cacheStore struct {
	*periodic
	entries []cacheEntry
}

type cacheEntry struct {
	key        string
	expiration int64
}

// keyRange is the keys between two exclusive bounds.
type keyRange struct{ after, before string }

// NewCacheStore returns the database cache store. An empty table means "cache".
func NewCacheStore(server Server, table string) (pause.Store, error) {
	c, err := newClient(server, cmp.Or(table, "cache"))
	if err != nil {
		return nil, err
	}
	return &cacheStore{periodic: &periodic{client: c}}, nil
}

// ListsKeys implements pause.Store.
func (*cacheStore) ListsKeys() bool { return true }

// FindKeys implements pause.Store.
func (c *cacheStore) FindKeys(ctx context.Context, now time.Time, request pause.Request) ([]string, error) {
	err := c.whenDue(ctx, now, func(s *session) (err error) {
		c.entries, err = readCacheEntries(ctx, s, buildKeyRanges(request.KeyPrefixes), now)
		return err
	})
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, entry := range c.entries {
		if entry.expiration > now.Unix() {
			keys = append(keys, entry.key)
		}
	}
	return keys, nil
}

// buildKeyRanges returns ranges that cover keyPrefixes under any collation, since their
// bounds differ in a letter. PostgreSQL would use no index for LIKE, except under the C collation.
func buildKeyRanges(keyPrefixes []string) (ranges []keyRange) {
	for _, prefix := range keyPrefixes {
		// PostgreSQL would refuse the whole statement for one key that is not text.
		if isText(prefix) {
			last := len(prefix) - 1
			ranges = append(ranges, keyRange{after: prefix[:last], before: prefix[:last] + string(rune(prefix[last]+1))})
		}
	}
	return ranges
}

func readCacheEntries(ctx context.Context, s *session, ranges []keyRange, now time.Time) (entries []cacheEntry, err error) {
	for pageCount := 0; len(ranges) > 0; pageCount++ {
		if pageCount == maxCachePages {
			return nil, fmt.Errorf("more than %d keys begin like a queue:pause key", len(entries))
		}
		rowLimit := max(1, computeRowLimit(maxCacheKeyBytes)/len(ranges))
		pages, err := readCachePages(ctx, s, ranges, rowLimit, now)
		if err != nil {
			return nil, err
		}
		var remaining []keyRange
		for i, page := range pages {
			entries = append(entries, page...)
			if len(page) == rowLimit {
				remaining = append(remaining, keyRange{after: page[rowLimit-1].key, before: ranges[i].before})
			}
		}
		ranges = remaining
	}
	return entries, nil
}

// readCachePages returns the first rowLimit unexpired entries of each range, in one statement.
func readCachePages(ctx context.Context, s *session, ranges []keyRange, rowLimit int, now time.Time) ([][]cacheEntry, error) {
	var selects []string
	var args []any
	for i, r := range ranges {
		selects = append(selects, fmt.Sprintf(
			"SELECT %[1]d, %[2]s, expiration FROM (SELECT %[2]s, expiration FROM %[3]s WHERE %[2]s > ? AND %[2]s < ? AND expiration > %[5]d ORDER BY %[2]s LIMIT %[4]d) page%[1]d",
			i, s.quote("key"), s.table.quoted, rowLimit, now.Unix()))
		args = append(args, r.after, r.before)
	}
	pages := make([][]cacheEntry, len(ranges))
	err := s.each(ctx, strings.Join(selects, " UNION ALL ")+" ORDER BY 2", args, func(rows *sql.Rows) error {
		var index int
		var entry cacheEntry
		err := rows.Scan(&index, &entry.key, &entry.expiration)
		pages[index] = append(pages[index], entry)
		return err
	})
	return pages, err
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }
