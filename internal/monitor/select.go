package monitor

import (
	"fmt"
	"slices"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// selectSamplers lists the connections that could hold a pool's queues and that its
// caller may see. It returns the pool with the application's default queue if it named none.
func selectSamplers(samplers []*sampler, caller Caller, p pool.Pool) (pool.Pool, []*sampler, error) {
	namesStore := slices.ContainsFunc(samplers, func(s *sampler) bool { return s.Name == p.Connection })
	if err := checkConnectionName(samplers, p.Connection); err != nil {
		return p, nil, err
	}
	var selected []*sampler
	var visibleNames []string
	hidden := false
	for _, s := range samplers {
		fits := p.Connection == "" || p.Connection == s.Name || !namesStore && s.hasLaravelName(p.Connection)
		if !s.allowsCaller(caller) {
			hidden = hidden || fits
			continue
		}
		visibleNames = append(visibleNames, s.Name)
		if fits && (p.Prefix == "" || s.Driver == queue.Redis) {
			selected = append(selected, s)
		}
	}
	switch {
	case len(selected) > 0 && p.QueuesOmitted:
		p, selected = bindDefaultQueues(p, selected)
		return p, selected, nil
	case len(selected) > 0:
		return p, selected, nil
	case hidden:
		return p, nil, fmt.Errorf("%w: namespace %q is not among the connection's namespaces; add it in the exporter's configuration", ErrForbidden, caller.Namespace)
	case p.Connection != "" && !namesStore:
		return p, nil, fmt.Errorf("%w: there is no connection %q; the connections are %q", ErrInvalid, p.Connection, visibleNames)
	default:
		return p, nil, fmt.Errorf("%w: only Redis connections have a prefix; remove prefix %q", ErrInvalid, p.Prefix)
	}
}

// checkConnectionName refuses a name that is one store's label and, in the cached configuration, the connection of another store in use.
func checkConnectionName(samplers []*sampler, name string) error {
	index := slices.IndexFunc(samplers, func(s *sampler) bool { return s.Name == name })
	if index < 0 || !samplers[index].Laravel[0].Certain || samplers[index].hasLaravelName(name) {
		return nil
	}
	for _, other := range samplers {
		if other.Laravel[0].Certain && other.hasLaravelName(name) && !other.latest.Load().dormant {
			return fmt.Errorf("%w: connection %q is the label of Laravel's connection %q, and Laravel's name for the store labelled %q; use one of those two",
				ErrInvalid, name, samplers[index].Laravel[0].Name, other.Name)
		}
	}
	return nil
}

// bindDefaultQueues gives a pool the queues that queue:work serves without --queue.
// Where several applications disagree on them, it keeps "default".
func bindDefaultQueues(p pool.Pool, samplers []*sampler) (pool.Pool, []*sampler) {
	defaults := slices.DeleteFunc(slices.Clone(samplers), func(s *sampler) bool { return !s.Default })
	if len(defaults) == 0 {
		defaults = samplers
	}
	queues := defaults[0].getDefaultQueues(p.Connection)
	for _, s := range defaults[1:] {
		if !slices.Equal(queues, s.getDefaultQueues(p.Connection)) {
			return p, samplers
		}
	}
	p.Queues = queues
	if len(defaults) == 1 && defaults[0].Laravel[0].Certain {
		return p, defaults
	}
	return p, samplers
}
