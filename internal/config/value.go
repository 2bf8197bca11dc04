package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/pool"
)

// place is where something was stated: a flag, a variable, or a key on a line of the config file.
type place struct {
	name string
	file string
	line int
}

func (p place) String() string {
	switch {
	case p.file == "":
		return p.name
	case p.line == 0:
		return p.file + ": " + p.name
	case p.name == "":
		return fmt.Sprintf("%s:%d", p.file, p.line)
	}
	return fmt.Sprintf("%s:%d: %s", p.file, p.line, p.name)
}

// value is a setting as it was typed. Any may be a secret, so none prints.
type value struct {
	items []Secret // nil: not stated
	at    place
}

func newValue(text string, at place) value { return value{[]Secret{Secret(text)}, at} }

func (v value) stated() bool { return v.items != nil }

func (v value) text() string {
	if len(v.items) == 0 {
		return ""
	}
	return string(v.items[0])
}

// texts returns a repeatable setting's items as they are, or nil.
func (v value) texts() []string {
	var texts []string
	for _, item := range v.items {
		texts = append(texts, string(item))
	}
	return texts
}

// list is texts for items that cannot hold a comma or be empty, which may then be comma lists too.
func (v value) list() []string {
	var list []string
	for item := range strings.SplitSeq(strings.Join(v.texts(), ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list
}

// first returns the first value that is not empty.
func first(values ...value) value {
	for _, v := range values {
		if v.text() != "" {
			return v
		}
	}
	return value{}
}

// firstStated is first for a setting that may be stated as empty.
func firstStated(v, fallback value) value {
	if v.stated() {
		return v
	}
	return fallback
}

// mistakes gathers everything that is wrong, so that it is reported at once.
type mistakes struct {
	found []mistake
	files []string // see Config.Files
}

type mistake struct {
	at   place
	text string
}

// maxMistakes keeps the report short when the wrong file is given.
const maxMistakes = 50

func (m *mistakes) add(at place, format string, args ...any) {
	m.found = append(m.found, mistake{at, fmt.Sprintf(format, args...)})
}

// addError adds each line of err, if there is one.
func (m *mistakes) addError(at place, err error) {
	if err == nil {
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		m.add(at, "%s", line)
	}
}

func (m *mistakes) err() error {
	slices.SortStableFunc(m.found, func(a, b mistake) int { return cmp.Compare(a.at.line, b.at.line) })
	var errs []error
	seen := map[mistake]bool{}
	for i, found := range m.found {
		if len(errs) == maxMistakes {
			errs = append(errs, fmt.Errorf("and %d more", len(m.found)-i))
			break
		}
		if !seen[found] {
			seen[found] = true
			errs = append(errs, fmt.Errorf("%s: %s", found.at, found.text))
		}
	}
	return errors.Join(errs...)
}

// describeFirst returns the first error's location and text. There must be one.
func (m *mistakes) describeFirst() string {
	return fmt.Sprintf("%s: %s", m.found[0].at, m.found[0].text)
}

// parsed reads a value that is no secret. It gives the fallback for one that is empty or wrong.
func parsed[T any](m *mistakes, v value, fallback T, parse func(string) (T, error)) T {
	text := strings.TrimSpace(v.text())
	if text == "" {
		return fallback
	}
	result, err := parse(text)
	if err != nil {
		m.add(v.at, "got %.40q, %v", text, err)
		return fallback
	}
	return result
}

// duration is 0 when not stated.
func (m *mistakes) duration(v value, least, most time.Duration) time.Duration {
	return parsed(m, v, 0, func(text string) (time.Duration, error) { return pool.ParseDuration(text, least, most) })
}

// targetWait is 0 when not stated.
func (m *mistakes) targetWait(v value) time.Duration { return parsed(m, v, 0, pool.ParseTargetWait) }

func (m *mistakes) boolean(v value, fallback bool) bool {
	return parsed(m, v, fallback, pool.ParseBool)
}

// integer reads a whole number from 0 to most. It does not quote what it got,
// since a mistyped URL can put part of a password there.
func (m *mistakes) integer(v value, fallback, most int) int {
	if v.text() == "" {
		return fallback
	}
	n, err := strconv.Atoi(strings.TrimSpace(v.text()))
	if err != nil || n < 0 || n > most {
		m.add(v.at, "want a whole number from 0 to %d", most)
		return fallback
	}
	return n
}

// secret is a setting that may be given in a file instead.
type secret struct{ inline, file value }

func (s secret) stated() bool { return s.inline.text() != "" || s.file.text() != "" }

func (m *mistakes) secret(s secret) value {
	if s.file.text() == "" {
		return s.inline
	}
	if s.inline.text() != "" {
		m.add(s.file.at, "%s is set too; keep one", s.inline.at.name)
	}
	text, err := readText(s.file.text())
	if err != nil {
		m.add(s.file.at, "cannot read the file: %v", withoutPath(err))
		return value{}
	}
	if text = strings.TrimRight(text, "\r\n"); text == "" {
		m.add(s.file.at, "the file is empty")
	}
	return value{[]Secret{Secret(text)}, s.file.at}
}
