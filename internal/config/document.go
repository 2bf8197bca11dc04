package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

// maxConnections bounds the config file. Each connection has a loop and clients of its own.
const maxConnections = 500

// document is what the config file states.
type document struct {
	target         value
	targets        map[string]time.Duration
	hasConnections bool
	connections    []namedSettings
	pools          map[string]pool.Pool
	poolPlaces     map[string]place
}

type namedSettings struct {
	name string
	*settings
}

func readDocument(file string, environment LookupEnv, m *mistakes) document {
	m.files = append(m.files, file)
	text, err := readText(file)
	if err == nil && strings.TrimSpace(text) == "" {
		err = fmt.Errorf("%s is empty", file) // as a failed template leaves it
	}
	if err != nil {
		m.addError(place{name: "--config.file"}, err)
		return document{hasConnections: true} // Say nothing of a default connection that it may have replaced.
	}
	return parseDocument(file, text, environment, m)
}

func parseDocument(file, text string, environment LookupEnv, m *mistakes) document {
	w := &walker{mistakes: m, file: file, environment: environment}
	before := len(m.found)
	root := w.parse(text)
	if root == nil {
		return document{hasConnections: len(m.found) > before}
	}
	doc := document{pools: map[string]pool.Pool{}, poolPlaces: map[string]place{}}
	for _, p := range w.pairs(pair{node: root, at: place{file: file, line: root.Line}}) {
		switch p.key {
		case "targetWait":
			doc.target = w.value(p, false)
		case "targets":
			doc.targets = w.targets(p)
		case "connections":
			doc.connections = w.connections(p)
			doc.hasConnections = len(doc.connections) > 0
		case "pools":
			for _, entry := range w.pairs(p) {
				w.pool(entry, &doc)
			}
		default:
			w.unknownAtTop(p)
		}
	}
	if w.stopped {
		return document{hasConnections: true} // Validating a truncated document would report errors that it does not have.
	}
	return doc
}

func (w *walker) unknownAtTop(p pair) {
	if slices.Contains(keysUnder("", (&settings{}).table()), p.key) {
		w.add(p.at, "belongs to a connection; indent it under connections and a name")
		return
	}
	w.unknown(p, []string{"connections", "pools", "targetWait", "targets"})
}

func (w *walker) targets(parent pair) map[string]time.Duration {
	targets := map[string]time.Duration{}
	for _, p := range w.pairs(parent) {
		if strings.Contains(p.key, ",") {
			w.add(p.at, "want one queue or glob a line")
		}
		if target := w.targetWait(w.value(p, false)); target > 0 {
			targets[pool.BareName(p.key)] = target
		}
	}
	return targets
}

// connectionName keeps a name usable as the value of a label in an HPA's selector.
var connectionName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$`)

func (w *walker) connections(parent pair) []namedSettings {
	pairs := w.pairs(parent)
	if len(pairs) > maxConnections {
		w.add(parent.at, "has %d, and the limit is %d", len(pairs), maxConnections)
		return nil
	}
	var connections []namedSettings
	for _, p := range pairs {
		if !connectionName.MatchString(p.key) {
			w.add(p.at, "want a name of up to 63 ASCII letters, digits, '-', '_' and '.', so that an HPA's selector can hold it")
		}
		if p.key == "" {
			continue // The empty name stands for the flags.
		}
		s := &settings{at: p.at}
		w.group(p, "", s, s.table())
		connections = append(connections, namedSettings{p.key, s})
	}
	return connections
}

// group reads the part of a connection whose keys start with stem.
func (w *walker) group(parent pair, stem string, s *settings, table []setting) {
	for _, p := range w.pairs(parent) {
		key := stem + p.key
		i := slices.IndexFunc(table, func(entry setting) bool { return entry.key() == key })
		switch {
		case i >= 0:
			w.set(table[i], p)
		case key == "targets":
			s.targets = w.targets(p)
		case keysUnder(key+".", table) != nil:
			w.group(p, key+".", s, table)
		case stem == "":
			w.unknown(p, append(keysUnder(stem, table), "targets"))
		default:
			w.unknown(p, keysUnder(stem, table))
		}
	}
}

// keysUnder lists the keys that may follow stem.
func keysUnder(stem string, table []setting) []string {
	var keys []string
	for _, entry := range table {
		if rest, ok := strings.CutPrefix(entry.key(), stem); ok {
			key, _, _ := strings.Cut(rest, ".")
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (w *walker) set(entry setting, p pair) {
	if entry.value.stated() {
		w.add(p.at, "already set on line %d", entry.value.at.line)
		return
	}
	v := w.value(p, entry.plural != "")
	if (entry.shape == path || entry.shape == directory) && v.stated() {
		v.items[0] = Secret(beside(w.file, v.text()))
	}
	*entry.value = v
}

func (w *walker) pool(parent pair, doc *document) {
	pairs := w.pairs(parent)
	values := map[string]string{}
	for _, p := range pairs {
		if v := w.value(p, p.key == "queues"); v.stated() {
			values[p.key] = strings.Join(v.texts(), ",")
		}
	}
	if w.stopped {
		return
	}
	parsed, err := pool.ParseNamed(parent.key, values)
	found, _ := errors.AsType[pool.SettingErrors](err)
	for _, mistake := range found {
		// The parser names the key, and we know its line.
		at, text := parent.at, mistake.Error()
		_, named, _ := strings.Cut(text, `"`)
		if i := slices.IndexFunc(pairs, func(p pair) bool { return strings.HasPrefix(named, p.key+`"`) }); i >= 0 {
			at.line = pairs[i].at.line
		}
		w.add(at, "%s", text)
	}
	if err == nil {
		doc.pools[parent.key], doc.poolPlaces[parent.key] = parsed, parent.at
	}
}

// checkPools refuses a pool that names a connection which does not exist.
func (d document) checkPools(connections []Connection, m *mistakes) {
	var names []string
	for _, c := range d.connections {
		names = append(names, c.name)
	}
	for _, c := range connections {
		names = append(names, c.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(d.pools)) {
		if len(m.found) > maxMistakes {
			return // Each suggestion is compared with every connection name.
		}
		p := d.pools[name]
		if p.Connection != "" && names != nil && !slices.Contains(names, p.Connection) {
			m.add(d.poolPlaces[name], "no connection is named %.64q; did you mean %.64q?", p.Connection, words.Nearest(p.Connection, names))
		}
	}
}
