// Package pause reads what `artisan queue:pause` and `artisan down` leave in a cache store.
package pause

import (
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

// The cache keys that Laravel writes, in any cache store, after the store's prefixes.
const (
	// QueueKeyStem begins the key of one paused queue (Laravel 12.40).
	QueueKeyStem = commonStem + ":paused:"
	// AllKey pauses every queue of every connection (Laravel 13.25).
	AllKey = commonStem + "s:paused"
	// MaintenanceKey exists while an application with the cache maintenance driver is down (Laravel 9).
	MaintenanceKey = "illuminate:foundation:down"

	commonStem = "illuminate:queue"
)

// QueueKey is the key that pauses one queue. The connection is named as in config/queue.php.
func QueueKey(connection, queueName string) string {
	return QueueKeyStem + connection + ":" + queueName
}

// keyIndex holds the keys that exist. A namespace is a Redis prefix followed by a cache prefix.
type keyIndex struct {
	globalNamespaces []string
	connections      map[namespacedQueue][]string
}

type namespacedQueue struct{ namespace, name string }

func indexKeys(keys []string, globalKey string) keyIndex {
	index := keyIndex{connections: map[namespacedQueue][]string{}}
	for _, key := range keys {
		namespace, rest, isQueueKey := strings.Cut(key, QueueKeyStem)
		if isQueueKey {
			connection, name, _ := strings.Cut(rest, ":")
			id := namespacedQueue{namespace, pool.BareName(name)}
			index.connections[id] = append(index.connections[id], connection)
		} else if before, ok := strings.CutSuffix(key, globalKey); ok {
			index.globalNamespaces = append(index.globalNamespaces, before)
		}
	}
	return index
}

// findPauses returns whether every queue is paused under one of namespaces, and the connections on which queueName is.
func (index keyIndex) findPauses(namespaces []string, queueName string) (isGlobal bool, connections []string) {
	for _, namespace := range namespaces {
		isGlobal = isGlobal || slices.Contains(index.globalNamespaces, namespace)
		connections = append(connections, index.connections[namespacedQueue{namespace, queueName}]...)
	}
	return isGlobal, connections
}
