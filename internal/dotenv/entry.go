package dotenv

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Each error continues the phrase "line N".
var (
	errInvalidName   = errors.New("is not NAME=value; start a comment with #, and check the quotes")
	errUnclosedQuote = errors.New("has no closing quote")
	errInvalidEscape = errors.New(`has an unknown escape sequence in double quotes; write a backslash as \\, or use single quotes`)
	errTrailingText  = errors.New("has text after the end of its value; put a value with spaces in straight quotes, and close each quote")
)

const whitespace = " \t\n\r\v\f"

var validName = regexp.MustCompile(`^[\p{Ll}\p{Lu}\p{M}\p{N}_.]+$`)

func parseName(name string) (string, error) {
	rest, exported := strings.CutPrefix(name, "export")
	if exported && utf8.RuneCountInString(rest) > 2 && strings.IndexByte(whitespace, rest[0]) >= 0 {
		name = strings.TrimLeft(rest, whitespace)
	}
	last := len(name) - 1
	if last > 1 && name[0] == name[last] && (name[0] == '"' || name[0] == '\'') {
		name = name[1:last]
	}
	if !validName.MatchString(name) {
		return "", errInvalidName
	}
	return name, nil
}

// template is a value before its references are expanded.
type template struct {
	text          []byte
	dollarOffsets []int // of each $ that may start a reference
}

func (t *template) appendByte(character byte) {
	if character == '$' {
		t.dollarOffsets = append(t.dollarOffsets, len(t.text))
	}
	t.text = append(t.text, character)
}

// parseValue reads the trimmed text after the equals sign.
func parseValue(text string) (value template, err error) {
	var rest string
	switch {
	case strings.HasPrefix(text, "'"):
		literal, after, closed := strings.Cut(text[1:], "'")
		if !closed {
			return value, errUnclosedQuote
		}
		value.text = []byte(literal)
		rest = after
	case strings.HasPrefix(text, `"`):
		rest, err = value.appendDoubleQuoted(text[1:])
	default:
		rest = value.appendUnquoted(text)
	}
	rest = strings.TrimLeft(rest, whitespace)
	if rest != "" && rest[0] != '#' {
		return value, errTrailingText
	}
	return value, err
}

func (t *template) appendUnquoted(text string) (rest string) {
	// A leading form feed survives trimming, and phpdotenv keeps the run of blanks that it starts.
	end := len(text) - len(strings.TrimLeft(text, " \t\v\f"))
	for end < len(text) && strings.IndexByte(whitespace+"#", text[end]) < 0 {
		end++
	}
	for index := range end {
		t.appendByte(text[index])
	}
	return text[end:]
}

// appendDoubleQuoted starts after the opening quote.
func (t *template) appendDoubleQuoted(text string) (rest string, err error) {
	const escaped, unescaped = `"\$fnrtv`, "\"\\$\f\n\r\t\v"
	for index := 0; index < len(text); index++ {
		switch {
		case text[index] == '"':
			return text[index+1:], nil
		case text[index] == '\\' && index+1 < len(text):
			index++
			escape := strings.IndexByte(escaped, text[index])
			if escape < 0 {
				return "", errInvalidEscape
			}
			t.text = append(t.text, unescaped[escape])
		default:
			t.appendByte(text[index])
		}
	}
	return "", errUnclosedQuote
}
