package varexport

import (
	"fmt"
	"regexp"
	"strings"
)

// Limits on the input.
const (
	MaxSize       = 16 << 20 // bytes
	MaxDepth      = 128      // nested arrays and objects
	MaxKeptValues = 100_000
)

// Selection names the array keys to keep. A key whose Selection is nil is kept whole.
type Selection map[string]Selection

// Parse reads a file of the form `<?php return VALUE;` in linear time. It keeps
// the keys in selection, or all if that is nil. Its errors quote none of the text.
func Parse(text string, selection Selection) (Value, error) {
	if len(text) > MaxSize {
		return Value{}, fmt.Errorf("over the limit of %d MiB", MaxSize>>20)
	}
	p := &parser{text: text}
	p.expect("<?php")
	p.expect("return")
	value := p.parseValue(selection, true)
	p.expect(";")
	p.skipSpace()
	if p.offset < len(text) {
		p.fail("expected the end of the file")
	}
	if p.err != nil {
		return Value{}, p.err
	}
	return value, nil
}

// parser keeps its first error, and then behaves as at the end of the text.
type parser struct {
	text      string
	offset    int
	depth     int
	keptCount int
	err       error
}

func (p *parser) fail(reason string) {
	if p.err != nil {
		return
	}
	if p.offset == len(p.text) {
		reason = "the file is incomplete"
	}
	p.err = fmt.Errorf("line %d: %s", 1+strings.Count(p.text[:p.offset], "\n"), reason)
	p.offset = len(p.text)
}

func (p *parser) skipSpace() {
	p.offset = len(p.text) - len(strings.TrimLeft(p.text[p.offset:], " \t\r\n"))
}

// accept consumes token if it comes next.
func (p *parser) accept(token string) bool {
	p.skipSpace()
	found := strings.HasPrefix(p.text[p.offset:], token)
	if found {
		p.offset += len(token)
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail(fmt.Sprintf("expected %q", token))
	}
}

// readWord consumes a number, a keyword or a class name.
func (p *parser) readWord() string {
	rest := p.text[p.offset:]
	length := strings.IndexAny(rest, " \t\r\n(),;:='\"")
	if length < 0 {
		length = len(rest)
	}
	p.offset += length
	return rest[:length]
}

var (
	integerLiteral = regexp.MustCompile(`^-?\d+$`)
	floatLiteral   = regexp.MustCompile(`^(-?\d+\.\d+(E[+-]\d+)?|-?INF|NAN)$`)
)

// parseValue validates one value, and builds it only if keep is true.
func (p *parser) parseValue(selection Selection, keep bool) Value {
	if p.accept("'") {
		return Value{kind: String, text: p.parseString()}
	}
	if p.accept("(object)") {
		p.parseProperties()
		return Value{kind: Object}
	}
	word := p.readWord()
	switch {
	case p.accept("::"):
		if p.readWord() == "__set_state" {
			p.expect("(")
			p.parseProperties()
			p.expect(")")
		}
		return Value{kind: Object}
	case word == "array":
		return p.parseArray(selection, keep)
	case word == "NULL":
		return Value{}
	case word == "true":
		return Value{kind: Bool, text: "1"}
	case word == "false":
		return Value{kind: Bool}
	case word == "-9223372036854775807-1":
		return Value{kind: Int, text: "-9223372036854775808"}
	case integerLiteral.MatchString(word):
		return Value{kind: Int, text: strings.Clone(word)}
	case floatLiteral.MatchString(word):
		return Value{kind: Float, text: strings.Clone(word)}
	}
	p.fail("expected a value as var_export writes it")
	return Value{}
}

func (p *parser) parseProperties() {
	p.expect("array")
	p.parseArray(nil, false)
}

// parseArray starts after the keyword.
func (p *parser) parseArray(selection Selection, keep bool) Value {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > MaxDepth {
		p.fail(fmt.Sprintf("arrays are nested over the limit of %d levels", MaxDepth))
	}
	array := Value{kind: Array}
	p.expect("(")
	for p.err == nil && !p.accept(")") {
		key := p.parseValue(nil, false)
		if key.kind != String && key.kind != Int {
			p.fail("expected a string or an integer as an array key")
		}
		p.expect("=>")
		childSelection, selected := selection[key.text]
		keepChild := keep && (selected || selection == nil)
		child := p.parseValue(childSelection, keepChild)
		p.expect(",")
		if keepChild {
			p.addEntry(&array, key.text, child)
		}
	}
	return array
}

func (p *parser) addEntry(array *Value, key string, child Value) {
	p.keptCount++
	if p.keptCount > MaxKeptValues {
		p.fail(fmt.Sprintf("the sections in use are over the limit of %d values", MaxKeptValues))
	}
	if array.items == nil {
		array.items = map[string]Value{}
	}
	_, repeated := array.items[key]
	if !repeated {
		array.keys = append(array.keys, key)
	}
	array.items[key] = child
}

// parseString starts after the opening quote. The result shares no memory with the file's text.
func (p *parser) parseString() string {
	const nulByte = ` . "\0" . '` // var_export closes the string around a NUL
	var result strings.Builder
	for {
		rest := p.text[p.offset:]
		index := strings.IndexAny(rest, `\'`)
		if index < 0 {
			p.offset = len(p.text)
			p.fail("expected a closing quote")
			return ""
		}
		result.WriteString(rest[:index])
		p.offset += index + 1
		switch rest = rest[index:]; {
		case strings.HasPrefix(rest, `\\`), strings.HasPrefix(rest, `\'`):
			result.WriteByte(rest[1])
			p.offset++
		case rest[0] == '\\':
			result.WriteByte('\\')
		case strings.HasPrefix(rest[1:], nulByte):
			result.WriteByte(0)
			p.offset += len(nulByte)
		default:
			return result.String()
		}
	}
}
