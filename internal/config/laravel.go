package config

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gosimple/unidecode"
)

// LookupEnv reads the process's environment, as os.LookupEnv does.
type LookupEnv func(name string) (string, bool)

func noEnvironment(string) (string, bool) { return "", false }

// variables are an application's settings, as its env() gives them.
type variables struct {
	environment LookupEnv
	root        string // the application's directory; empty: unknown
	path        string // of the .env file; empty: none
	file        map[string]string
	mistakes    *mistakes
}

var typographic = regexp.MustCompile(`^[“‘„].*[”’“]$`)

// get prefers the environment to the file, as Laravel does.
func (v variables) get(name string) value {
	if text, ok := v.environment(name); ok {
		return value{[]Secret{Secret(unwrap(text))}, place{name: name}}
	}
	return v.fromFile(name)
}

func (v variables) fromFile(name string) value {
	text, ok := v.file[name]
	if !ok {
		return value{}
	}
	at := place{name: name, file: v.path}
	if typographic.MatchString(text) {
		v.mistakes.add(at, `is in typographic quotes; use straight ones, " or '`)
	}
	return value{[]Secret{Secret(unwrap(text))}, at}
}

// first returns the first of the variables that is not empty.
func (v variables) first(names ...string) value {
	for _, name := range names {
		if found := v.get(name); found.text() != "" {
			return found
		}
	}
	return value{}
}

// isFalse reports whether a variable is false or 0, which get does not tell from an empty one.
func (v variables) isFalse(name string) bool {
	text, isSet := v.environment(name)
	if !isSet {
		text = v.file[name]
	}
	return slices.Contains([]string{"false", "(false)", "0"}, strings.ToLower(text))
}

// hasRedisVariable reports whether a variable of a stock config/database.php describes Redis.
func (v variables) hasRedisVariable() bool {
	return slices.ContainsFunc([]string{
		"REDIS_URL", "REDIS_HOST", "REDIS_PORT", "REDIS_PATH", "REDIS_PASSWORD", "REDIS_DB", "REDIS_PREFIX",
		"REDIS_QUEUE", "REDIS_QUEUE_CONNECTION", "HORIZON_PREFIX",
	}, func(name string) bool { return v.get(name).stated() })
}

// unwrap follows Illuminate\Support\Env, and PHP's casts of what it returns to a string.
func unwrap(text string) string {
	switch strings.ToLower(text) {
	case "true", "(true)":
		return "1"
	case "false", "(false)", "empty", "(empty)", "null", "(null)":
		return ""
	}
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') && !strings.Contains(text, "\n") {
		return text[1:last]
	}
	return text
}

// hostAndPort reads NAME_HOST and NAME_PORT. For a Service called redis or db,
// Kubernetes sets the port's variable to tcp://IP:PORT; what the application
// states then comes first.
func (v variables) hostAndPort(name string) (host, port value) {
	host, port = v.get(name+"_HOST"), v.get(name+"_PORT")
	service, err := url.Parse(port.text())
	if err != nil || service.Scheme != "tcp" {
		return host, port
	}
	host = first(host, value{[]Secret{Secret(service.Hostname())}, port.at})
	if stated := v.fromFile(name + "_PORT"); stated.text() != "" && !strings.HasPrefix(stated.text(), "tcp:") {
		return host, stated
	}
	return host, value{[]Secret{Secret(service.Port())}, port.at}
}

// inApp resolves a path against the application's root.
func (v variables) inApp(file string) string { return resolvePath(v.root, file) }

// beside resolves a relative path against the directory of another file.
func beside(anchor, file string) string { return resolvePath(filepath.Dir(anchor), file) }

func resolvePath(baseDirectory, file string) string {
	if file == "" || filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(baseDirectory, file)
}

// untransliterated matches the scripts that Str::slug drops.
var untransliterated = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Hebrew}ー]`)

// appSlug is Str::slug of APP_NAME, from which the default prefixes are made.
func (v variables) appSlug(separator string) string {
	name := v.get("APP_NAME")
	if !name.stated() {
		return "laravel"
	}
	return buildSlug(name.text(), separator)
}

// buildSlug is Laravel's Str::slug.
func buildSlug(text, separator string) string {
	var kept strings.Builder
	for _, c := range strings.ToLower(unidecode.Unidecode(untransliterated.ReplaceAllString(text, ""))) {
		switch {
		case c == '@':
			kept.WriteString(" at ")
		case strings.ContainsRune("-_ \t\r\n", c):
			kept.WriteByte(' ')
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9':
			kept.WriteRune(c)
		}
	}
	return strings.Join(strings.Fields(kept.String()), separator)
}

// redisPrefixes are the spellings of the default REDIS_PREFIX. Which one an
// application has depends on when it was created, not on its version.
func (v variables) redisPrefixes() []string {
	return []string{v.appSlug("-") + "-database-", v.appSlug("_") + "_database_"}
}

var variableReference = regexp.MustCompile(`\$\{[\w.]+\}`)

// listStatedRedisPrefixes returns REDIS_PREFIX, or nil. systemd's EnvironmentFile does not expand
// ${NAME}, while the application's own .env does, so a value from the environment gives both forms.
func (v variables) listStatedRedisPrefixes() []string {
	prefix := v.get("REDIS_PREFIX")
	if !prefix.stated() || prefix.at.file != "" {
		return prefix.texts()
	}
	expanded := variableReference.ReplaceAllStringFunc(prefix.text(), func(reference string) string {
		return firstStated(v.get(strings.Trim(reference, "${}")), newValue(reference, place{})).text()
	})
	return appendMissing([]string{expanded}, prefix.text())
}

// cachePrefixes are the spellings of the cache prefix.
func (v variables) cachePrefixes(stated value) []string {
	if stated = firstStated(stated, v.get("CACHE_PREFIX")); stated.stated() {
		return []string{stated.text()}
	}
	old := v.appSlug("_") + "_cache"
	return []string{v.appSlug("-") + "-cache-", old + "_", old}
}

func (v variables) horizonPrefix() string {
	if stated := v.get("HORIZON_PREFIX"); stated.stated() {
		return cmp.Or(stated.text(), "horizon:")
	}
	return v.appSlug("_") + "_horizon:"
}
