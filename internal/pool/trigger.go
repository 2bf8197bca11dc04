package pool

import (
	"maps"
	"slices"
	"strings"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

// fromEnv ends a key whose value KEDA takes from the environment of the
// scaled container. It sends the variable's value, or drops the key if there is none.
const fromEnv = "FromEnv"

// ParseTrigger builds a pool from the metadata of a KEDA trigger, which also
// holds KEDA's own keys. A setting with FromEnv wins over the plain one, which
// is then its fallback, as in Laravel's env().
//
// Beside an error it returns the pool of the valid settings, for the metric
// spec that KEDA needs before it reports the error. That pool's PerReplica is
// 0 if an invalid setting leaves it unknown.
func ParseTrigger(metadata map[string]string, named map[string]Pool) (Pool, error) {
	foreign := []string{"scalerAddress", "enableTLS", "unsafeSsl", "caCert", "tlsCertFile", "tlsClientCert", "tlsClientKey"}
	if len(metadata) > MaxSettings {
		return parse(metadata, named, foreign)
	}
	keys := Keys()
	values := make(map[string]string, len(metadata))
	for key, value := range metadata {
		plain, isFromEnv := strings.CutSuffix(key, fromEnv)
		_, overridden := metadata[key+fromEnv]
		switch {
		case !isFromEnv && overridden && slices.Contains(keys, key):
		case !isFromEnv || slices.Contains(keys, plain):
			values[plain] = value
		case words.Distance(plain, words.Nearest(plain, keys)) <= 1:
			// Ignoring queueFromEnv would scale the workload on the wrong queue.
			values[key] = value
			foreign = append(foreign, words.Nearest(plain, keys)+fromEnv)
		}
	}
	return parse(values, named, foreign)
}

// OmitEnvSettings returns the part of a trigger's metadata that only an edit of its object can change.
func OmitEnvSettings(metadata map[string]string) map[string]string {
	literal := maps.Clone(metadata)
	maps.DeleteFunc(literal, func(key, _ string) bool { return strings.HasSuffix(key, fromEnv) })
	return literal
}
