package config

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"
)

const (
	watchInterval = time.Second
	// missingCacheTimeout is how long a deploy may take between config:clear and config:cache before .env applies.
	missingCacheTimeout = time.Minute
)

// Watch polls the files behind current until ctx ends. It calls apply with each
// newly loaded Config that differs from the last one. A load or an apply that fails is logged once, and changes nothing.
func (f *Flags) Watch(ctx context.Context, environment LookupEnv, current *Config, logger *slog.Logger, apply func(*Config) error) {
	w := &watcher{load: func() (*Config, error) { return f.Load(environment) }, current: current}
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	loggedError := ""
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			previous := *w
			changed, err := w.poll(now)
			if changed != nil {
				err = apply(changed)
			}
			if changed != nil && err != nil {
				*w = previous // The next poll tries again.
			}
			switch {
			case err != nil && err.Error() != loggedError:
				loggedError = err.Error()
				logger.Warn("Keeping the previous configuration", "err", err)
			case err == nil && changed != nil:
				loggedError = ""
			}
		}
	}
}

type watcher struct {
	load    func() (*Config, error)
	current *Config

	polled, loaded fileStates // at the previous poll, and when current was loaded
	cacheSeenAt    time.Time
}

// poll returns a Config if the files give one that differs from the current one, and otherwise nil.
func (w *watcher) poll(now time.Time) (*Config, error) {
	states := readFileStates(w.current.Files)
	isStable := states.equal(w.polled) // A file that is being written may be valid, but incomplete.
	w.polled = states
	lostCache := slices.ContainsFunc(w.current.cacheFiles, func(file string) bool { return states[file] == nil })
	if !lostCache || w.cacheSeenAt.IsZero() {
		w.cacheSeenAt = now
	}
	if !isStable || states.equal(w.loaded) || states.hasPipe() {
		return nil, nil
	}

	if lostCache && now.Sub(w.cacheSeenAt) < missingCacheTimeout {
		return nil, nil
	}

	next, err := w.load()
	if err != nil {
		return nil, err
	}
	if !readFileStates(w.current.Files).equal(states) {
		return nil, nil
	}
	for _, file := range w.current.cacheFiles {
		if states[file] != nil && slices.Contains(next.Files, file) && !slices.Contains(next.cacheFiles, file) {
			return nil, fmt.Errorf("%s can no longer be used; run \"serve --config.check\" for the reason", file)
		}
	}
	previous := w.current
	w.current = next
	w.loaded = states
	if reflect.DeepEqual(previous.Connections, next.Connections) && reflect.DeepEqual(previous.Pools, next.Pools) {
		return nil, nil
	}
	return next, nil
}

// fileStates holds each path's target, through any symbolic links, or nil if it cannot be reached.
type fileStates map[string]fs.FileInfo

func readFileStates(files []string) fileStates {
	states := fileStates{}
	for _, file := range files {
		states[file], _ = os.Stat(file)
	}
	return states
}

func (s fileStates) equal(other fileStates) bool {
	return maps.EqualFunc(s, other, func(a, b fs.FileInfo) bool {
		if a == nil || b == nil {
			return a == nil && b == nil
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
	})
}

// hasPipe reports whether a file can be read only once, as with a shell's process substitution.
func (s fileStates) hasPipe() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s)), func(info fs.FileInfo) bool {
		return info != nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0
	})
}
