package database

import (
	"testing"
	"time"
)

// SkipOptionalReads leaves the source with only the reads that every sample makes.
func (s *Source) SkipOptionalReads() {
	s.allowance = allowance{owed: 1000 * time.Hour, at: time.Unix(1_800_000_000, 0)}
}

// SetDefaultMySQLSockets replaces the paths that localhost stands for until the test ends.
func SetDefaultMySQLSockets(t *testing.T, paths ...string) {
	original := defaultMySQLSockets
	defaultMySQLSockets = paths
	t.Cleanup(func() { defaultMySQLSockets = original })
}
