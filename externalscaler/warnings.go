package externalscaler

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// In each warningPeriod, at most maxWarningSources sources log maxSourceWarnings distinct errors each.
const (
	warningPeriod     = 10 * time.Minute
	maxWarningSources = 1000
	maxSourceWarnings = 5
)

// warningLogger deduplicates the errors that KEDA's retries repeat. Its limit
// is per source, so that one source's errors cannot suppress another's.
type warningLogger struct {
	logger *slog.Logger

	mu        sync.Mutex
	logged    map[string][]string // error texts by source
	expiresAt time.Time
}

func newWarningLogger(logger *slog.Logger) *warningLogger { return &warningLogger{logger: logger} }

// logOnce logs err, unless source has already logged it in this warningPeriod.
func (l *warningLogger) logOnce(source, message string, err error, attributes ...any) {
	text := fmt.Sprintf("%.1000s", err)
	if l.markLogged(source, text) {
		l.logger.Warn(message, append(attributes, "err", text)...)
	}
}

func (l *warningLogger) markLogged(source, text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.After(l.expiresAt) {
		l.logged = map[string][]string{}
		l.expiresAt = now.Add(warningPeriod)
	}
	texts := l.logged[source]
	if slices.Contains(texts, text) || len(texts) >= maxSourceWarnings || texts == nil && len(l.logged) >= maxWarningSources {
		return false
	}
	l.logged[source] = append(texts, text)
	return true
}
