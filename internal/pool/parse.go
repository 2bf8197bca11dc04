package pool

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

// Limits on what one pool may state.
const (
	MaxSettings   = 64
	MaxValueBytes = 64 << 10
	MaxQueues     = 500
	MaxGlobs      = 32
	MaxNameBytes  = 255
)

// SettingErrors is everything that is wrong with a pool's settings. Its text is one
// line, since that is all that an event on a ScaledObject or an HPA shows.
type SettingErrors []error

func (m SettingErrors) Error() string {
	return strings.ReplaceAll(errors.Join(m...).Error(), "\n", "; ")
}

// Unwrap returns the mistakes one by one.
func (m SettingErrors) Unwrap() []error { return m }

// Parse builds a pool from its settings. The setting "pool" starts from one of
// the named pools instead of Default. An error is of type SettingErrors.
func Parse(values map[string]string, named map[string]Pool) (Pool, error) {
	p, err := parse(values, named, nil)
	if err != nil {
		return Pool{}, err
	}
	return p, nil
}

var poolName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$`)

// ParseNamed builds a pool of the config file. Its name must be a Kubernetes
// label value, so that an HPA's selector can hold it.
func ParseNamed(name string, values map[string]string) (Pool, error) {
	var mistakes SettingErrors
	if !poolName.MatchString(name) {
		mistakes = append(mistakes, fmt.Errorf("pool name %s: want up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end", quote(name)))
	}
	if _, nested := values[keyPool]; nested {
		mistakes = append(mistakes, errors.New(`"pool": a named pool cannot refer to another`))
		values = maps.Clone(values)
		delete(values, keyPool)
	}
	p, err := Parse(values, nil)
	if more := SettingErrors(nil); errors.As(err, &more) {
		mistakes = append(mistakes, more...)
	}
	if len(mistakes) > 0 {
		return Pool{}, mistakes
	}
	p.Name = name
	return p, nil
}

// parse skips the foreign keys, but suggests them as it does the settings.
// Beside an error it returns the pool of the valid settings.
func parse(values map[string]string, named map[string]Pool, foreign []string) (Pool, error) {
	if len(values) > MaxSettings {
		return Default(), SettingErrors{fmt.Errorf("%d settings, and the limit is %d", len(values), MaxSettings)}
	}
	base, mistakes := startingPool(values, named)
	p := base
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if key == keyPool || slices.Contains(foreign, key) {
			continue
		}
		if err := apply(&p, key, values[key], foreign); err != nil {
			mistakes = append(mistakes, err)
		}
	}
	if err := checkTarget(base, p, values); err != nil {
		mistakes = append(mistakes, err)
	}
	if len(mistakes) > 0 {
		return p, mistakes
	}
	if p.Metric == Workers {
		p.Target = 0
	}
	if _, stated := values[keyQueues]; !stated && p.Name == "" {
		p.QueuesOmitted = true
	}
	return p, nil
}

func startingPool(values map[string]string, named map[string]Pool) (Pool, SettingErrors) {
	name := strings.TrimSpace(values[keyPool])
	if name == "" {
		return Default(), nil
	}
	var mistakes SettingErrors
	if _, both := values[keyQueues]; both {
		mistakes = append(mistakes, errors.New(`"pool" and "queues" both say which queues to serve: keep one`))
	}
	if p, ok := named[name]; ok {
		return p, mistakes
	}
	hint := "the config file names no pools"
	if len(named) > 0 {
		hint = fmt.Sprintf("did you mean %q?", words.Nearest(name, slices.Sorted(maps.Keys(named))))
	}
	unknown := Default()
	unknown.Name = name
	unknown.WorkersPerReplica = 0
	return unknown, append(mistakes, fmt.Errorf(`"pool": no pool is named %s (%s)`, quote(name), hint))
}

func apply(p *Pool, key, value string, foreign []string) error {
	i := slices.IndexFunc(settings, func(s setting) bool { return s.key == key })
	if i < 0 {
		return unknownKey(key, words.Nearest(key, append(Keys(), foreign...)))
	}
	if len(value) > MaxValueBytes {
		return fmt.Errorf("%q: %d bytes, and the limit is %d", key, len(value), MaxValueBytes)
	}
	value = strings.TrimSpace(value)
	// Templates render a value that is not set as "".
	if value == "" && !settings[i].readsEmpty {
		return nil
	}
	if err := settings[i].set(p, value); err != nil {
		return fmt.Errorf("%q: got %s, %w", key, quote(value), err)
	}
	return nil
}

func checkTarget(base, p Pool, values map[string]string) error {
	stated := strings.TrimSpace(values[keyTarget]) != ""
	metricIsWorkers := p.Metric == Workers
	switch {
	case p.Metric == "": // already reported
	case metricIsWorkers && stated:
		return errors.New(`"target" needs "metric" to be jobs or backlogSeconds (did you mean "targetWait" or "workersPerReplica"?)`)
	case !metricIsWorkers && !stated && p.Metric != base.Metric:
		return fmt.Errorf(`"target" is missing: metric %s needs the amount that one replica takes`, p.Metric)
	}
	return nil
}

func unknownKey(key, suggestion string) error {
	return fmt.Errorf("unknown setting %s (did you mean %q?)", quote(key), suggestion)
}

// shownBytes is how much of a user's text is repeated in an error.
const shownBytes = 64

func quote(text string) string {
	if len(text) > shownBytes {
		return fmt.Sprintf("%q...", text[:shownBytes])
	}
	return fmt.Sprintf("%q", text)
}
