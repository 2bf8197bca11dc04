package redis

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxUnrelatedRate is the announced keys a second, of caches and sessions, that cost Redis about 0.2% of a core.
	maxUnrelatedRate  = 200
	maxUnrelatedBurst = 5000
	// Each change of scope is a gap in the announcements, so a server with recurring bursts is tried ever less often.
	minScopeBackoff = 30 * time.Second
	maxScopeBackoff = time.Hour
)

// trackingScope decides between announcements of every key, which reveal a queue
// under a new prefix at once, and announcements of the known prefixes only.
type trackingScope struct {
	limiter *rate.Limiter
	backoff time.Duration
	retryAt time.Time // zero while every key is included
}

func newTrackingScope() trackingScope {
	return trackingScope{limiter: rate.NewLimiter(maxUnrelatedRate, maxUnrelatedBurst)}
}

func (t *trackingScope) includesAllKeys() bool { return t.retryAt.IsZero() }

// update takes the unrelated keys announced since the last call, and the commands a second of the server's other clients.
func (t *trackingScope) update(now time.Time, unrelatedKeyCount int, commandRate float64) {
	switch {
	case t.includesAllKeys() && !t.limiter.AllowN(now, unrelatedKeyCount):
		t.backoff = min(max(2*t.backoff, minScopeBackoff), maxScopeBackoff)
		t.retryAt = now.Add(t.backoff)
	case !t.includesAllKeys() && now.After(t.retryAt) && commandRate < maxUnrelatedRate:
		t.retryAt = time.Time{}
	}
}
