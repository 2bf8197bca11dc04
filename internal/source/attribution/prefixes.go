package attribution

import (
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/source"
)

// prefixUsage compares the application's prefixes with the store's. It does not
// depend on which queues a sample holds, since one over its budget leaves some out.
type prefixUsage struct {
	storePrefixes []string
	ownPrefixes   []string // those of storePrefixes that are the application's
	// prefixesByName lists the own prefixes that hold each queue name, if there are several own prefixes.
	prefixesByName map[string][]string
}

func (r *Resolver) observePrefixes(sample *source.Sample) {
	r.storePrefixes = sample.Prefixes
	r.ownPrefixes = slices.DeleteFunc(slices.Clone(sample.Prefixes), func(prefix string) bool { return !r.isOwnPrefix(prefix) })
	if len(r.ownPrefixes) < 2 {
		r.prefixesByName = nil
		return
	}
	if r.prefixesByName == nil {
		r.prefixesByName = map[string][]string{}
	}
	for i := range sample.Queues {
		if id := sample.Queues[i].ID; r.isOwnPrefix(id.Prefix) {
			r.prefixesByName[id.Name] = appendUnique(r.prefixesByName[id.Name], id.Prefix)
		}
	}
	for _, id := range sample.Gone {
		r.prefixesByName[id.Name] = slices.DeleteFunc(r.prefixesByName[id.Name], func(prefix string) bool { return prefix == id.Prefix })
		if len(r.prefixesByName[id.Name]) == 0 {
			delete(r.prefixesByName, id.Name)
		}
	}
}

func (r *Resolver) isOwnPrefix(prefix string) bool {
	if r.opts.PrefixesAssumed && len(r.storePrefixes) > 1 {
		return false
	}
	return r.opts.Prefixes == nil || slices.Contains(r.opts.Prefixes, prefix)
}

// OwnsQueue reports whether the queue is known to be the application's only one of that name.
func (r *Resolver) OwnsQueue(id queue.ID) bool {
	return r.isOwnPrefix(id.Prefix) && len(r.prefixesByName[id.Name]) < 2
}

// MayOwnQueue is OwnsQueue, or that the queue is under the likely prefix. It is too weak to remove workers.
func (r *Resolver) MayOwnQueue(id queue.ID) bool {
	prefix, found := r.FindLikelyPrefix()
	return r.OwnsQueue(id) || found && prefix == id.Prefix
}

// FindLikelyPrefix returns the application's only prefix in use, or else the
// store's only prefix unless that is derived from another application's name.
func (r *Resolver) FindLikelyPrefix() (prefix string, found bool) {
	if len(r.ownPrefixes) == 1 {
		return r.ownPrefixes[0], true
	}
	if len(r.storePrefixes) != 1 {
		return "", false
	}
	prefix = r.storePrefixes[0]
	isStock := strings.HasSuffix(prefix, "-database-") || strings.HasSuffix(prefix, "_database_")
	return prefix, r.opts.PrefixesAssumed || !isStock
}
