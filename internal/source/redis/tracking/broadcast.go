package tracking

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/redisconn"
)

// Channel is subscribed to only for its effect on the connection's class: Redis buffers without
// limit for a normal client that stops reading, and disconnects a pubsub client at a limit.
const Channel = "__redis__:invalidate"

const (
	// maxBufferBytes is the default hard limit of the pubsub class, and the highest that we accept.
	maxBufferBytes = 32 << 20
	// minBroadcastFreeBytes leaves as much again for replies, other replicas and the application.
	minBroadcastFreeBytes = 2 * maxBufferBytes
	// modeCheckInterval is the time between two checks of the buffer limit.
	modeCheckInterval = 5 * time.Minute

	bufferLimitSetting = "client-output-buffer-limit"
)

var (
	errLowMemory   = fmt.Errorf("INFO memory does not show %d MiB free under maxmemory", minBroadcastFreeBytes>>20)
	errBufferLimit = fmt.Errorf("the hard limit of %s pubsub is disabled or above %d MiB", bufferLimitSetting, maxBufferBytes>>20)
)

// needsModeChange reports whether the session should be reopened in the other mode.
func (l *Listener) needsModeChange(ctx context.Context, freeBytes int64) bool {
	isBroadcast := l.session.isBroadcast()
	if freeBytes < minBroadcastFreeBytes {
		return isBroadcast
	}
	if l.log.now().Sub(l.modeCheckedAt) < modeCheckInterval {
		return false
	}
	return isBroadcast != (l.checkBroadcast(ctx, l.session, freeBytes) == nil)
}

// checkBroadcast returns why broadcast mode could exhaust the server's memory if we stopped reading, or nil.
func (l *Listener) checkBroadcast(ctx context.Context, s *session, freeBytes int64) error {
	l.modeCheckedAt = l.log.now()
	if freeBytes < minBroadcastFreeBytes {
		return errLowMemory
	}
	if err := s.call(nil, "SUBSCRIBE", Channel); err != nil {
		if refusal, refused := errors.AsType[refusedError](err); refused {
			return fmt.Errorf("SUBSCRIBE %s is refused (%s): allow +subscribe and &%[1]s", Channel, string(refusal))
		}
		return err
	}
	for _, node := range s.primaries {
		if l.configRefused {
			break
		}
		settings, err := node.ConfigGet(ctx, bufferLimitSetting).Result()
		// Hosted services and the documented ACL refuse CONFIG. The default limit is then assumed.
		l.configRefused = redisconn.IsRefusal(err)
		if err != nil && !l.configRefused {
			return fmt.Errorf("reading %s: %w", bufferLimitSetting, err)
		}
		limit, found := parsePubSubLimit(settings[bufferLimitSetting])
		if found && (limit == 0 || limit > maxBufferBytes) {
			return errBufferLimit
		}
	}
	return nil
}

// parsePubSubLimit returns the hard limit from "normal 0 0 0 ... pubsub HARD SOFT SECONDS".
func parsePubSubLimit(setting string) (limit uint64, found bool) {
	fields := strings.Fields(setting)
	index := slices.Index(fields, "pubsub")
	if index < 0 || index+1 == len(fields) {
		return 0, false
	}
	limit, err := strconv.ParseUint(fields[index+1], 10, 64)
	return limit, err == nil
}
