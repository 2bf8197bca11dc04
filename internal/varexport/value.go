// Package varexport parses the output of PHP's var_export, which is the format
// of Laravel's cached configuration. It executes nothing.
package varexport

import "iter"

// Kind is the PHP type of a Value.
type Kind uint8

// The kinds of Value. The zero Value is Null.
const (
	Null Kind = iota
	Bool
	Int
	Float
	String
	Array
	Object // an object or an enum case, whose content is not kept
)

// Value is a parsed PHP value. It may hold secrets, so it prints as a placeholder.
type Value struct {
	kind  Kind
	text  string
	keys  []string
	items map[string]Value
}

// Kind returns the value's type.
func (v Value) Kind() Kind { return v.kind }

// Text returns a string's bytes, a number's literal, "1" for true, and "" for anything else.
func (v Value) Text() string { return v.text }

// Get follows array keys, with integer keys in decimal. It returns Null for a missing key.
func (v Value) Get(keys ...string) Value {
	for _, key := range keys {
		v = v.items[key]
	}
	return v
}

// All iterates over an array's entries in order.
func (v Value) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for _, key := range v.keys {
			if !yield(key, v.items[key]) {
				return
			}
		}
	}
}

func (Value) String() string { return "<PHP value>" }

// GoString hides the content from %#v.
func (v Value) GoString() string { return v.String() }
