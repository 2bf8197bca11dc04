package dotenv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

var errExpansionLimit = fmt.Errorf("takes the text of the file's ${...} references over the limit of %d MiB", MaxExpandedBytes>>20)

// expander applies a file's entries in order.
type expander struct {
	lookupEnv     func(name string) (string, bool)
	variables     map[string]string
	expandedBytes int
}

func (e *expander) applyEntry(text string) error {
	nameText, valueText, hasValue := strings.Cut(text, "=")
	if hasValue {
		nameText = trimSpace(nameText)
	}
	name, err := parseName(nameText)
	if err != nil {
		return err
	}
	if !hasValue {
		delete(e.variables, name)
		return nil
	}
	value, err := parseValue(trimSpace(valueText))
	if err != nil {
		return err
	}
	e.variables[name], err = e.expandReferences(value)
	return err
}

// expandReferences works from right to left, so that ${A_${B}} nests. It builds
// the result in reverse, which keeps the time linear. An unset name stays as typed.
func (e *expander) expandReferences(value template) (string, error) {
	var reversed []byte
	end := len(value.text)
	for _, offset := range slices.Backward(value.dollarOffsets) {
		reversed = appendReversed(reversed, value.text[offset:end])
		end = offset

		name := findReferenceName(reversed)
		replacement, isSet := e.lookupVariable(name)
		if name == "" || !isSet {
			continue
		}
		e.expandedBytes += len(replacement)
		if e.expandedBytes > MaxExpandedBytes {
			return "", errExpansionLimit
		}
		reversed = appendReversed(reversed[:len(reversed)-len(name)-len("${}")], []byte(replacement))
	}
	reversed = appendReversed(reversed, value.text[:end])
	slices.Reverse(reversed)
	return string(reversed), nil
}

func (e *expander) lookupVariable(name string) (string, bool) {
	value, isSet := e.lookupEnv(name)
	if !isSet {
		value, isSet = e.variables[name]
	}
	return value, isSet
}

// findReferenceName returns NAME if the reversed text starts with ${NAME}, and otherwise "".
func findReferenceName(reversed []byte) string {
	const nameCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_."
	inner, opened := bytes.CutSuffix(reversed, []byte("{$"))
	if !opened {
		return ""
	}
	rest := bytes.TrimRight(inner, nameCharacters)
	if !bytes.HasSuffix(rest, []byte("}")) {
		return ""
	}
	return string(appendReversed(nil, inner[len(rest):]))
}

func appendReversed(destination, text []byte) []byte {
	destination = append(destination, text...)
	slices.Reverse(destination[len(destination)-len(text):])
	return destination
}
