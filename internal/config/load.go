package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

// Bounds past which a duration is surely a slip of its unit.
const (
	leastInterval, mostInterval = 50 * time.Millisecond, time.Hour
	leastRuntime, mostRuntime   = time.Millisecond, 365 * 24 * time.Hour
)

// Load reads the flags, and the files and variables that they point to. Its
// error lists every mistake, one a line, and quotes no secret.
func (f *Flags) Load(environment LookupEnv) (*Config, error) {
	m := &mistakes{}
	doc := document{}
	switch {
	case f.file != "" && f.yaml != "":
		m.add(place{name: "--config.yaml"}, "--config.file is set too; keep one")
	case f.file != "":
		doc = readDocument(f.file, environment, m)
	case f.yaml != "":
		doc = parseDocument("--config.yaml", f.yaml, environment, m)
	}
	target := cmp.Or(m.targetWait(f.settings.target), m.targetWait(doc.target), pool.DefaultTargetWait)

	cfg := &Config{Pools: doc.pools}
	addApplication := func(s *settings, entryName string) {
		r := newResolver(s, environment, entryName == "", m)
		connections := r.resolveApplication(entryName)
		targets := newTargets(cmp.Or(m.targetWait(s.target), target), doc.targets, s.targets)
		for _, c := range connections {
			c.Targets = targets
			cfg.Connections = append(cfg.Connections, c)
		}
		if r.origin.CacheFile != "" {
			cfg.cacheFiles = append(cfg.cacheFiles, r.origin.CacheFile)
		}
	}
	for _, entry := range doc.connections {
		addApplication(entry.settings, entry.name)
	}
	if doc.hasConnections {
		f.refuseConnectionFlags(m)
	} else {
		addApplication(&f.settings, "")
	}
	cfg.Connections = removeDuplicateStores(cfg.Connections)

	doc.checkPools(cfg.Connections, m)
	if err := m.err(); err != nil {
		return nil, err
	}
	cfg.Files = slices.Compact(slices.Sorted(slices.Values(m.files)))
	return cfg, nil
}

func (f *Flags) refuseConnectionFlags(m *mistakes) {
	for _, entry := range f.settings.table() {
		if entry.value.stated() && entry.value != &f.settings.target {
			m.add(entry.value.at, "%s lists the connections, so set %s on one of them instead", cmp.Or(f.file, "--config.yaml"), entry.key())
		}
	}
}

// resolver fills in one connection's settings from Laravel's variables or its cached configuration.
type resolver struct {
	*settings
	*mistakes
	env    variables
	cached *cachedConfig // nil: the variables describe the application
	origin *Origin
}
