package location_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/testenv"
)

const cachedConfiguration = `<?php return array (
  'database' => array (
    'redis' => array (
      'options' => array ('prefix' => '%s',),
      'default' => array ('host' => '127.0.0.1', 'port' => '%d', 'database' => '%d',),
    ),
  ),
  'queue' => array (
    'default' => 'redis',
    'connections' => array (
      'redis' => array ('driver' => 'redis', 'connection' => 'default', 'queue' => 'default', 'retry_after' => 90,),
    ),
  ),
);
`

// deployRelease writes a release with a cached configuration, and points the symbolic link current at it.
func deployRelease(t *testing.T, current string, server *testenv.Redis, db int, prefix string) {
	release := testenv.Dir(t)
	directory := filepath.Join(release, "bootstrap", "cache")
	require.NoError(t, os.MkdirAll(directory, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(directory, "config.php"), fmt.Appendf(nil, cachedConfiguration, prefix, server.Port, db), 0o600))
	require.NoError(t, os.Symlink(release, current+".new"))
	require.NoError(t, os.Rename(current+".new", current))
}

func TestDeployThatMovesTheQueuesIsFollowed(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	testenv.NewQueue(t, server.Client, "old_", "default").Push(5, job)
	testenv.NewQueue(t, server.DB(4), "new_", "default").Push(70, job)
	current := filepath.Join(testenv.Dir(t), "current")
	deployRelease(t, current, server, 0, "old_")
	f := startExporter(t, "--laravel.path="+current)
	f.waitForJobs(5)

	deployRelease(t, current, server, 4, "new_")
	f.waitForJobs(70)
	assert.Empty(t, f.Scrape().Select("laravel_queue_jobs", "prefix", "old_"))
	require.NoError(t, f.Stop())
}

func TestIdleApplicationWithACachedConfigurationIsZeroBesideABusyOne(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	testenv.NewQueue(t, server.Client, "blog_", "default").Push(500, job)
	current := filepath.Join(testenv.Dir(t), "current")
	deployRelease(t, current, server, 0, "shop_")
	f := startExporter(t, "--laravel.path="+current)
	reading, err := f.newTrigger().Read()
	require.NoError(t, err)
	assert.False(t, reading.Active)

	stream := f.newTrigger().Watch()
	testenv.NewQueue(t, server.Client, "shop_", "default").Push(1, job)
	assert.True(t, stream.Next().Active)
}
