package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
)

// skippedLogVariable names the file from which `make test` lists the tests that were left out.
const skippedLogVariable = "LQE_SKIPPED_LOG"

// Tool finds a program among those that scripts/install-tools installs, on PATH, or where Debian keeps servers.
// A missing one skips the test, and fails it in CI or in a benchmark program.
func Tool(t T, name string) string {
	t.Helper()
	path := findTool(name)
	if path == "" {
		reportMissing(t, name)
	}
	if name == "php" && listMissingPHPPackages() != "" {
		reportMissing(t, listMissingPHPPackages())
	}
	return path
}

// RequireTools is Tool for programs that a test runs through a script or a shared server.
func RequireTools(t T, names ...string) {
	t.Helper()
	for _, name := range names {
		Tool(t, name)
	}
}

func findTool(name string) string {
	cache, _ := os.UserCacheDir()
	installed, _ := filepath.Glob(filepath.Join(cache, "laravel-queue-exporter", "*", "bin", name))
	postgres, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	// PATH comes first, since conda's Valkey also calls itself redis-server.
	for _, candidate := range slices.Concat([]string{name, "/usr/sbin/" + name}, installed, postgres) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

// listMissingPHPPackages names, as Debian does, what the test application needs and PHP lacks.
var listMissingPHPPackages = sync.OnceValue(func() string {
	const script = `
		echo stream_resolve_include_path('Illuminate/autoload.php') ? '' : 'php-laravel-framework ';
		foreach (['redis' => 'redis', 'pdo_mysql' => 'mysql', 'pdo_pgsql' => 'pgsql', 'pdo_sqlite' => 'sqlite3'] as $extension => $package) {
			echo extension_loaded($extension) ? '' : "php-$package ";
		}`
	output, err := exec.Command(findTool("php"), "-r", script).Output()
	if err != nil {
		return fmt.Sprintf("a php that runs (%v)", err)
	}
	return strings.TrimSpace(string(output))
})

// reportMissing ends a test that cannot run on this machine.
func reportMissing(t T, requirement string) {
	t.Helper()
	test, isTest := t.(interface {
		Name() string
		Skipf(format string, args ...any)
	})
	if !isTest || os.Getenv("CI") != "" {
		t.Fatalf("needs %s: see `make tools`", requirement)
	}
	if path := os.Getenv(skippedLogVariable); path != "" {
		log, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		require.NoError(t, err)
		defer log.Close()
		_, err = fmt.Fprintf(log, "  needs %s: %s\n", requirement, test.Name())
		require.NoError(t, err)
	}
	test.Skipf("needs %s: see `make tools`", requirement)
}
