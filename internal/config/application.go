package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/dotenv"
)

const defaultCacheFile = "bootstrap/cache/config.php"

func newResolver(s *settings, environment LookupEnv, useEnvironment bool, m *mistakes) *resolver {
	r := &resolver{settings: s, mistakes: m, env: variables{environment: noEnvironment, mistakes: m}, origin: &Origin{}}
	if m.boolean(s.laravel.environment, useEnvironment) {
		r.env.environment = environment
	}
	cacheRoot, isInApplication := strings.CutSuffix(s.laravel.configCache.text(), defaultCacheFile)
	switch {
	case s.laravel.path.text() != "":
		r.env.root = s.laravel.path.text()
	case s.laravel.envFile.text() != "":
		r.env.root = filepath.Dir(s.laravel.envFile.text())
	case isInApplication:
		r.env.root = filepath.Clean(cacheRoot)
	}
	for _, entry := range s.table() {
		if strings.HasSuffix(entry.flag, ".url-file") && entry.value.text() != "" {
			m.files = append(m.files, entry.value.text())
		}
	}
	return r
}

// resolveApplication returns the stores of one application. entryName is its
// name in the config file, or empty when flags describe it.
func (r *resolver) resolveApplication(entryName string) []Connection {
	envErr := r.loadEnvFile()
	connections, usedCache := r.resolveFromCache(r.findCacheFile(), entryName)
	switch {
	case usedCache:
	case envErr != nil:
		r.addError(first(r.laravel.envFile, r.laravel.path).at, envErr)
	case r.laravel.path.text() != "" && r.env.path == "" && !r.defaultConnection().stated():
		r.add(r.laravel.path.at, "%s has neither %s nor .env; give the directory that holds artisan, and run \"php artisan config:cache\" there", r.env.root, defaultCacheFile)
	default:
		connections = r.resolveVariableConnections(entryName)
	}
	if len(connections) > 0 && (r.env.root != "" || usedCache) {
		connections[0].Origin = r.origin
	}
	return connections
}

// loadEnvFile reads the file that Laravel would: .env.APP_ENV if the environment names one that exists, else .env.
func (r *resolver) loadEnvFile() error {
	if r.laravel.envFile.text() == "" && r.laravel.path.text() == "" {
		return nil
	}
	file := cmp.Or(r.laravel.envFile.text(), filepath.Join(r.env.root, ".env"))
	appEnv := r.env.get("APP_ENV").text()
	if appEnv != "" && r.checkFileExists(file+"."+appEnv) {
		file += "." + appEnv
	} else if !r.checkFileExists(file) && r.laravel.envFile.text() == "" {
		return nil
	}
	text, err := readText(file)
	if err != nil {
		return err
	}
	parsed, err := parseEnvFile(text, r.env.environment)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	unclosed := fmt.Sprintf("%s: line %d has no closing quote, so Laravel ignores it and every later line", file, parsed.UnclosedLine)
	switch {
	case len(parsed.Variables) == 0 && parsed.UnclosedLine > 0:
		return errors.New(unclosed)
	case len(parsed.Variables) == 0:
		return fmt.Errorf("%s sets no variable", file)
	case parsed.UnclosedLine > 0:
		r.origin.Warnings = append(r.origin.Warnings, unclosed)
	}
	r.env.path = file
	r.env.file = parsed.Variables
	r.origin.EnvFile = file
	return nil
}

// truncatedURL matches an unquoted URL with a # in its password, which can leave part of the password as the host.
var truncatedURL = regexp.MustCompile(`(?m)^\s*(?:export\s+)?(REDIS_URL|DB_URL|DATABASE_URL)\s*=\s*\w+://[^\s#]*#\S*@`)

func parseEnvFile(text string, environment LookupEnv) (dotenv.File, error) {
	match := truncatedURL.FindStringSubmatch(text)
	if match != nil {
		return dotenv.File{}, fmt.Errorf("a # starts a comment in the middle of %s; write it as %%23", match[1])
	}
	return dotenv.Parse(text, environment)
}

// checkFileExists records file in Config.Files. A file behind a permission error counts as existing.
func (r *resolver) checkFileExists(file string) bool {
	r.files = append(r.files, file)
	return !isMissing(file)
}

func isMissing(file string) bool {
	_, err := os.Stat(file)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// findCacheFile returns the path of the cached configuration, or "" if there is none.
func (r *resolver) findCacheFile() string {
	if r.laravel.configCache.stated() {
		if r.laravel.configCache.text() != "" {
			r.files = append(r.files, r.laravel.configCache.text())
		}
		return r.laravel.configCache.text()
	}
	if r.env.root == "" {
		return ""
	}
	// Laravel looks before it loads .env, and again after.
	fromEnvironment, _ := r.env.environment("APP_CONFIG_CACHE")
	for _, file := range []string{cmp.Or(fromEnvironment, defaultCacheFile), r.env.get("APP_CONFIG_CACHE").text()} {
		if file != "" && r.checkFileExists(r.env.inApp(file)) {
			return r.env.inApp(file)
		}
	}
	return ""
}

// resolveFromCache reads the cached configuration in file. If it was only found
// beside --laravel.env-file and cannot be used, usedCache is false and the variables apply.
func (r *resolver) resolveFromCache(file, entryName string) (connections []Connection, usedCache bool) {
	if file == "" {
		return nil, false
	}
	requestedBy := first(r.laravel.configCache, r.laravel.path)
	attempt := r.withSeparateErrors()
	cached, err := readCachedConfig(file)
	attempt.addError(firstStated(requestedBy, r.laravel.envFile).at, err)
	if err == nil {
		cached.isImplicit = !requestedBy.stated()
		attempt.cached = cached
		attempt.checkEnvironmentOverrides()
		connections = attempt.resolveCachedConnections(entryName)
	}
	if len(attempt.found) > 0 && !requestedBy.stated() {
		r.origin.Warnings = append(r.origin.Warnings, "the cached configuration is not used: "+attempt.describeFirst())
		return nil, false
	}
	r.found = append(r.found, attempt.found...)
	r.origin.CacheFile = file
	if err == nil {
		r.origin.StaleVariables = attempt.listStaleVariables()
	}
	return connections, true
}

// resolveApplicationPath returns where a path of the application's settings is on this
// machine. A cache that was built in a container has paths under the container's root.
func (r *resolver) resolveApplicationPath(file string) string {
	if r.cached == nil || file == "" {
		return r.env.inApp(file)
	}
	cachedRoot := r.cached.findRoot(file)
	file = resolvePath(cmp.Or(cachedRoot, r.env.root), file)
	relative, isInside := strings.CutPrefix(file, cachedRoot+"/")
	if cachedRoot != "" && r.env.root != "" && isInside && !isMissing(r.env.inApp(relative)) {
		return r.env.inApp(relative)
	}
	return file
}
