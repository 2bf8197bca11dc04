package config

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWatchFollowsDeploys(t *testing.T) {
	onHost := func(host string) string { return exportConfig(t, `'database.redis.default.host' => '`+host+`'`) }
	caches := map[string]string{"one": onHost("one"), "two": onHost("two"), "three": onHost("three")}

	for _, flag := range []string{"--laravel.path=DIR/current", "--laravel.env-file=DIR/current/.env"} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			const variables = "QUEUE_CONNECTION=redis\nREDIS_HOST=variables"
			flags := withFlags(flag).withFile("1/.env", variables).withFile("2/.env", variables).
				withFile("1/"+defaultCacheFile, caches["one"]).withFile("2/"+defaultCacheFile, caches["two"]).parseFlags(t, dir)
			link := func(release string) {
				require.NoError(t, os.Symlink(release, filepath.Join(dir, "next")))
				require.NoError(t, os.Rename(filepath.Join(dir, "next"), filepath.Join(dir, "current")))
			}
			cacheFile := filepath.Join(dir, "current", defaultCacheFile)
			write := func(text string) { require.NoError(t, os.WriteFile(cacheFile, []byte(text), 0o600)) }
			link("1")
			cfg, err := flags.Load(noEnvironment)
			require.NoError(t, err)

			applied := make(chan string, 100)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go flags.Watch(ctx, noEnvironment, cfg, slog.New(slog.DiscardHandler), func(next *Config) error {
				applied <- next.Connections[0].Redis.Server.Addrs[0]
				return nil
			})
			// expectAfter advances synctest's clock, and checks which addresses were applied meanwhile.
			expectAfter := func(elapsed time.Duration, step string, expected ...string) {
				time.Sleep(elapsed)
				synctest.Wait()
				var actual []string
				for len(applied) > 0 {
					actual = append(actual, <-applied)
				}
				assert.Equal(t, expected, actual, "%s: %s", flag, step)
			}

			expectAfter(5*time.Second, "unchanged")
			write(caches["one"] + "\n")
			expectAfter(5*time.Second, "rewritten with the same settings")
			link("2")
			expectAfter(2*time.Second, "symlink moved", "two:6379")
			require.NoError(t, os.Remove(cacheFile))
			expectAfter(30*time.Second, "config:clear")
			write(caches["three"][:500])
			expectAfter(2*missingCacheTimeout, "half written")
			write(caches["three"])
			expectAfter(2*time.Second, "config:cache", "three:6379")
			require.NoError(t, os.Remove(cacheFile))
			expectAfter(missingCacheTimeout+time.Second, "removed for good", "variables:6379")
			write(caches["one"])
			expectAfter(3*time.Second, "cache appears", "one:6379")
		})
	}
}
