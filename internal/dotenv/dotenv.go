// Package dotenv reads a .env file as vlucas/phpdotenv 5 does under Laravel.
// The Go libraries implement Ruby's dialect, which differs in escapes,
// references, comments and multi-line values.
package dotenv

import (
	"fmt"
	"regexp"
	"strings"
)

// MaxExpandedBytes bounds the text that ${NAME} references insert in one file.
const MaxExpandedBytes = 4 << 20

// File is a parsed .env file.
type File struct {
	// Variables includes those that the environment overrides.
	Variables map[string]string
	// UnclosedLine is the line of a double quote that is never closed, or 0.
	// phpdotenv silently ignores the file from there on.
	UnclosedLine int
}

// Parse reads text, which has no byte-order mark. References resolve to the
// environment first, and then to earlier lines. Errors quote none of the text.
func Parse(text string, lookupEnv func(name string) (string, bool)) (File, error) {
	entries, unclosedLine := splitEntries(replaceInvalidUTF8(text))
	file := File{Variables: map[string]string{}, UnclosedLine: unclosedLine}
	e := &expander{lookupEnv: lookupEnv, variables: file.Variables}
	for _, entry := range entries {
		err := e.applyEntry(entry.text)
		if err != nil {
			return File{}, fmt.Errorf("line %d %w", entry.line, err)
		}
	}
	return file, nil
}

// replaceInvalidUTF8 writes ? for each invalid byte, as mb_convert_encoding does for Latin-1 text.
func replaceInvalidUTF8(text string) string {
	var result strings.Builder
	for index, character := range text {
		if character == '\uFFFD' && !strings.HasPrefix(text[index:], "\uFFFD") {
			character = '?'
		}
		result.WriteRune(character)
	}
	return result.String()
}

// entry is one line, or the lines of a multi-line value.
type entry struct {
	line int
	text string
}

var lineBreak = regexp.MustCompile(`\r\n|\n|\r`)

// splitEntries drops comments and blank lines. Like phpdotenv, it finds
// multi-line values by counting quotes before it parses, even in a comment.
func splitEntries(text string) (entries []entry, unclosedLine int) {
	lines := lineBreak.Split(text, -1)
	for start := 0; start < len(lines); {
		end := start
		if strings.Contains(lines[start], `="`) && countQuotes(lines[start]) < 2 {
			end++
			for end < len(lines) && lines[end] != `"` && countQuotes(lines[end]) == 0 {
				end++
			}
			if end == len(lines) {
				return entries, start + 1
			}
		}
		joined := strings.Join(lines[start:end+1], "\n")
		content := trimSpace(joined)
		if content != "" && content[0] != '#' {
			entries = append(entries, entry{start + 1, joined})
		}
		start = end + 1
	}
	return entries, 0
}

// countQuotes counts the unescaped double quotes after a line's first byte.
func countQuotes(line string) (count int) {
	line = strings.ReplaceAll(line, `\\`, "")
	for index := 1; index < len(line); index++ {
		if line[index] == '"' && line[index-1] != '\\' {
			count++
		}
	}
	return count
}

// trimSpace is PHP's trim.
func trimSpace(text string) string { return strings.Trim(text, " \t\n\r\v\x00") }
