package redis

import (
	"iter"
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/queue"
)

// A queue's keys are prefix + marker + name, bare or with a suffix.
const (
	marker         = "queues:"
	delayedSuffix  = ":delayed"
	reservedSuffix = ":reserved"
	notifySuffix   = ":notify"
)

// stockPrefixes are those of an application that has not set APP_NAME.
var stockPrefixes = []string{"laravel-database-", "laravel_database_", ""}

// respellPrefixes returns the other spelling of each default prefix. An upgrade of the application's configuration moves its queues there.
func respellPrefixes(prefixes []string) []string {
	var respelled []string
	for _, prefix := range prefixes {
		if strings.HasSuffix(prefix, "_database_") {
			respelled = append(respelled, strings.ReplaceAll(prefix, "_", "-"))
		} else if strings.HasSuffix(prefix, "-database-") {
			respelled = append(respelled, strings.ReplaceAll(prefix, "-", "_"))
		}
	}
	return respelled
}

// part is one of the three keys that hold a queue's jobs.
type part int

const (
	listPart part = iota
	delayedPart
	reservedPart
	partCount
)

// splitKey returns the key of the list that a key belongs with. A wake-up token counts as the list.
func splitKey[T string | []byte](key T) (list T, p part) {
	for p, suffix := range [partCount]string{notifySuffix, delayedSuffix, reservedSuffix} {
		if cut := len(key) - len(suffix); cut > 0 && string(key[cut:]) == suffix {
			return key[:cut], part(p)
		}
	}
	return key, listPart
}

// listOf returns the list that a key belongs with, given its TYPE, if it can be a queue's.
// A key whose type is unknown ("") is taken as one, so that its queue is unknown rather than absent.
func listOf(key, keyType string) (string, bool) {
	list, p := splitKey(key)
	switch keyType {
	case "list":
		if p != listPart {
			return key, true // the name itself ends like a suffix
		}
		return list, true
	case "zset":
		return list, p != listPart
	case "none": // a busy queue's keys come and go
		return list, list != key
	}
	return list, keyType == ""
}

// identify names the queue of a list. Prefixes and names may themselves hold
// the marker, so a split after a known prefix is preferred to the first one.
func identify(list string, known func(prefix string) bool) (id queue.ID, ok bool) {
	for reading := range readings(list) {
		if !ok || known(reading.Prefix) {
			id, ok = reading, true
		}
	}
	return id, ok
}

// readings are the queues that a list could be, one for each marker in its key.
func readings(list string) iter.Seq[queue.ID] {
	return func(yield func(queue.ID) bool) {
		for rest := list; ; {
			_, rest, _ = strings.Cut(rest, marker)
			if rest == "" || !yield(queue.ID{Prefix: list[:len(list)-len(rest)-len(marker)], Name: pool.BareName(rest)}) {
				return
			}
		}
	}
}

// spellings are the lists that can hold a queue: Laravel adds braces on a cluster.
func spellings(id queue.ID) []string {
	lists := []string{id.Prefix + marker + id.Name}
	if braced := "{" + id.Name + "}"; pool.BareName(braced) == id.Name {
		lists = append(lists, id.Prefix+marker+braced)
	}
	return lists
}

// keyPrefixes are what the keys under some prefixes begin with. None begins another, which Redis would refuse.
func keyPrefixes(prefixes []string) []string {
	starts := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		starts[i] = prefix + marker
	}
	slices.Sort(starts)
	var kept []string
	for _, start := range starts {
		if len(kept) == 0 || !strings.HasPrefix(start, kept[len(kept)-1]) {
			kept = append(kept, start)
		}
	}
	return kept
}
