package config

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/laravel-queue-exporter/laravel-queue-exporter/internal/words"
)

// Limits on the document after its aliases, merge keys and ${NAME} values are expanded.
const (
	maxNodes         = 200_000
	maxExpandedBytes = 4 * MaxFileSize
	// maxDocumentErrors stops the walk, since aliases also repeat errors and their spelling suggestions.
	maxDocumentErrors = 1000
)

// walker reads the nodes of the config file. It takes every scalar as the text
// that was typed, so a password such as 0123 or no keeps its spelling.
type walker struct {
	*mistakes
	file        string
	environment LookupEnv
	nodeCount   int
	byteCount   int
	stopped     bool // a limit is exceeded, and every further node reads as null
}

// pair is an entry of a mapping.
type pair struct {
	key  string
	node *yaml.Node
	at   place
}

var yamlLine = regexp.MustCompile(`^line (\d+): `)

// parse returns the file's only document, or nil.
func (w *walker) parse(text string) *yaml.Node {
	if !utf8.ValidString(text) {
		w.add(place{name: w.file}, "is not UTF-8 text; save it as UTF-8")
		return nil
	}
	if !w.checkCharacters(text) {
		return nil
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var root *yaml.Node
	for {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			w.syntaxError(err)
			return nil
		case isNull(doc.Content[0]):
		case root != nil:
			w.add(place{file: w.file, line: doc.Line}, "a second document starts here; remove the --- line")
			return root
		default:
			root = doc.Content[0]
		}
	}
}

func (w *walker) syntaxError(err error) {
	at := place{file: w.file, line: 1} // The parser omits the number of line 1.
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(text, "unknown anchor") {
		at = place{name: w.file} // This error never has a line number.
	}
	if found := yamlLine.FindStringSubmatch(text); found != nil {
		line, _ := strconv.Atoi(found[1])
		at, text = place{file: w.file, line: line}, text[len(found[0]):]
	}
	if strings.Contains(text, "anchor") { // The parser would quote the rest of a password that starts with *.
		text = "an alias has no anchor"
	}
	w.add(at, "not valid YAML: %s; indent with plain spaces, and put quotes around text that starts with a sign such as * or @", text)
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// addExpansion counts expanded nodes and bytes, and reports whether the walk may continue.
func (w *walker) addExpansion(nodeCount, byteCount int) bool {
	if w.stopped {
		return false
	}
	w.nodeCount += nodeCount
	w.byteCount += byteCount
	switch {
	case w.nodeCount >= maxNodes:
		w.add(place{name: w.file}, "over the limit of %d keys and values, with its aliases expanded", maxNodes)
	case w.byteCount > maxExpandedBytes:
		w.add(place{name: w.file}, "over the limit of %d MiB of text, with its aliases and variables expanded", maxExpandedBytes>>20)
	case len(w.found) < maxDocumentErrors:
		return true
	}
	w.stopped = true
	return false
}

// visit follows an alias. Past a limit it returns a null node.
func (w *walker) visit(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if !w.addExpansion(1, len(n.Value)) {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	return n
}

// pairs returns a mapping's entries, with those that it merges in with <<.
func (w *walker) pairs(parent pair) []pair {
	return w.merged(parent.node, parent.at, map[string]bool{}, 0)
}

func (w *walker) merged(n *yaml.Node, at place, taken map[string]bool, depth int) []pair {
	const maxDepth = 16 // A mapping can merge itself.
	if n = w.visit(n); isNull(n) {
		return nil
	}
	if n.Kind == yaml.SequenceNode {
		w.add(at, "want lines of key: value, not a list")
		return nil
	}
	if n.Kind != yaml.MappingNode || depth > maxDepth {
		w.add(at, "want lines of key: value, with a space after each colon")
		return nil
	}
	var pairs []pair
	var merges []*yaml.Node
	lines := map[string]int{}
	for i := 0; i < len(n.Content) && !w.stopped; i += 2 {
		key, node := w.visit(n.Content[i]), w.visit(n.Content[i+1])
		child := pair{key.Value, node, at.child(key)}
		switch earlier := lines[key.Value]; {
		case w.stopped:
		case key.Tag == "!!merge" && node.Kind == yaml.SequenceNode:
			w.addExpansion(len(node.Content), 0)
			merges = append(merges, node.Content...)
		case key.Tag == "!!merge":
			merges = append(merges, node)
		case n.Style == yaml.FlowStyle && isNull(node):
			// The key may be the end of a password, so it is not repeated.
			w.add(place{at.name, at.file, key.Line}, "a key inside { } has no value; put a space after each colon, and quotes around text with a comma")
		case earlier != 0:
			w.add(child.at, "already set on line %d", earlier)
		case !taken[key.Value]:
			lines[key.Value], taken[key.Value] = key.Line, true
			pairs = append(pairs, child)
		}
	}
	for _, merge := range merges {
		pairs = append(pairs, w.merged(merge, at, taken, depth+1)...)
	}
	return pairs
}

func (p place) child(key *yaml.Node) place {
	name := key.Value
	if quoted := strconv.Quote(name); len(name) > 64 || quoted[1:len(quoted)-1] != name || name == "" {
		name = strconv.Quote(name[:min(len(name), 64)])
	}
	if p.name != "" {
		name = p.name + "." + name
	}
	return place{name, p.file, key.Line}
}

// value reads a scalar or, if repeatable, a list of them too.
func (w *walker) value(p pair, repeatable bool) value {
	nodes := []*yaml.Node{p.node}
	if repeatable && p.node.Kind == yaml.SequenceNode {
		nodes = p.node.Content
	}
	v := value{[]Secret{}, p.at}
	for _, n := range nodes {
		switch n = w.visit(n); {
		case w.stopped:
			return value{}
		case n.Kind != yaml.ScalarNode:
			w.add(p.at, "want a single value; put quotes around text that starts with [ or {")
			return value{}
		case isNull(n) || !strings.HasPrefix(n.Tag, "!!"):
			w.add(p.at, "has no value; put quotes around text that is empty or starts with #, & or !")
			return value{}
		}
		v.items = append(v.items, Secret(w.substitute(n.Value, p.at)))
	}
	return v
}

var wholeReference = regexp.MustCompile(`^\$\{([\w.]+)\}$`)

// substitute reads a value that is exactly ${NAME} from the environment. In any other, $ is only text.
func (w *walker) substitute(text string, at place) string {
	found := wholeReference.FindStringSubmatch(text)
	if found == nil {
		return strings.TrimRight(text, "\r\n") // which a block scalar ends in
	}
	text, set := w.environment(found[1])
	if !set {
		w.add(at, "the variable %.64s is not set", found[1])
	}
	w.addExpansion(0, len(text))
	return strings.TrimRight(text, "\r\n")
}

func (w *walker) unknown(p pair, valid []string) {
	if strings.ContainsAny(p.key, ":=") { // The rest may be a password.
		w.add(place{file: p.at.file, line: p.at.line}, "want key: value, with a space after the colon")
	} else if meant, near := words.Meant(p.key, valid); near {
		w.add(p.at, "unknown key; did you mean %s?", meant)
	} else {
		w.add(p.at, "unknown key; the keys here are %s", strings.Join(valid, ", "))
	}
}
