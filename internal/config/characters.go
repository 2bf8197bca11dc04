package config

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// invisibleCharacters is a regular expression class of non-ASCII spaces and zero-width characters.
const invisibleCharacters = `\x{A0}\x{AD}\x{1680}\x{2000}-\x{200F}\x{202A}-\x{202F}\x{205F}\x{2060}\x{3000}\x{FEFF}`

var (
	markdownFence    = regexp.MustCompile("^ {0,3}(```|~~~)")
	controlCharacter = regexp.MustCompile(`[\x00-\x08\x0B\x0C\x0E-\x1F\x7F-\x{84}\x{86}-\x{9F}]`)
	quotedOrComment  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|(?:^|[ \t])#.*`)
	// invisibleSeparator matches an invisible character that is not inside a word.
	invisibleSeparator = regexp.MustCompile(`(?:^|[^\pL\pN])([` + invisibleCharacters + `])|([` + invisibleCharacters + `])(?:$|[^\pL\pN])`)
	lineBreak          = regexp.MustCompile(`\r\n|\n|\r`)
)

// checkCharacters reports characters that pasting from a web page or a chat adds.
// The YAML parser accepts them as text, or reports them at another line or at none.
func (w *walker) checkCharacters(text string) (valid bool) {
	errorCount := len(w.found)
	for index, line := range lineBreak.Split(strings.TrimPrefix(text, "\ufeff"), -1) {
		at := place{file: w.file, line: index + 1}
		fence := markdownFence.FindStringSubmatch(line)
		control := controlCharacter.FindString(line)
		invisible := invisibleSeparator.FindStringSubmatch(quotedOrComment.ReplaceAllString(line, `""`))
		switch {
		case fence != nil:
			w.add(at, "%s is a Markdown code fence, not YAML; remove the line", fence[1])
		case control != "":
			w.add(at, "contains %s; remove it", describeCharacter(control))
		case invisible != nil:
			w.add(at, "contains %s; replace it with a plain space, or quote the value if it belongs there", describeCharacter(invisible[1]+invisible[2]))
		}
	}
	return len(w.found) == errorCount
}

func describeCharacter(character string) string {
	code, _ := utf8.DecodeRuneInString(character)
	if code == '\u00a0' {
		return "a no-break space (U+00A0)"
	}
	return fmt.Sprintf("an invisible character (%U)", code)
}
