package draft

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"

	"gateway/internal/spec"
)

// Edit gives the setting at a path of keys a value, or with null removes it.
type Edit struct {
	Path  []string `json:"path"`
	Value Value    `json:"value"`
	// Rename, if set, gives the setting another key instead.
	Rename string `json:"rename,omitempty"`
}

// sections are in the order in which a file usually has them, after all other settings.
var sections = []string{"sources", "pipelines", "sinks"}

// Apply makes edits to a text. Only the lines of values that differ are written anew, and their comments stay.
func Apply(text string, edits []Edit) (string, error) {
	old := parse(text)
	if old == nil || old.Shape != spec.Mapping && old.Shape != spec.Empty {
		return "", errors.New("the configuration is not valid YAML, so mend it there first")
	}
	wanted := old
	for i, edit := range edits {
		if len(edit.Path) == 0 || len(edit.Path) > deepestValue {
			return "", errors.New("an edit needs the path of a setting")
		}
		if edit.Rename != "" {
			renamed, err := rename(text, old, edit)
			if err != nil || i > 0 {
				return "", cmp.Or(err, errors.New("a renaming must be the first edit"))
			}
			return Apply(renamed, edits[1:])
		}
		wanted = with(wanted, edit.Path, edit.Value.node)
	}
	if equal(old, wanted) {
		return text, nil
	}
	var lines []string
	if text != "" {
		lines = strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	}
	edited := strings.Join(editMapping(block{lines, 1}, old, wanted, 0), "\n") + "\n"
	if !equal(parse(edited), wanted) {
		return "", errors.New("this part shares settings through YAML anchors, or is written in an unusual way, so change it in the YAML")
	}
	return edited, nil
}

func rename(text string, root *spec.Node, edit Edit) (string, error) {
	node := at(root, edit.Path)
	switch {
	case node == nil:
		return "", fmt.Errorf("there is no %s", strings.Join(edit.Path, "."))
	case child(at(root, edit.Path[:len(edit.Path)-1]), edit.Rename) != nil:
		return "", fmt.Errorf("the name %q is taken", edit.Rename)
	}
	return strings.Join(replace(text, map[Place]change{placeOf(node.Key): {node.Key, scalar(edit.Rename)}}), "\n"), nil
}

// with returns a copy of a mapping that has a value at a path.
func with(node *spec.Node, path []string, value *spec.Node) *spec.Node {
	old := child(node, path[0])
	if len(path) > 1 && (old != nil || value != nil) {
		value = with(old, path[1:], value)
	}
	result := &spec.Node{Shape: spec.Mapping}
	if node != nil && node.Shape == spec.Mapping {
		result.Children = slices.Clone(node.Children)
	}
	i := slices.Index(result.Children, old)
	if value == nil {
		result.Children = slices.DeleteFunc(result.Children, func(c *spec.Node) bool { return c == old })
		return result
	}
	value = keepSpelling(old, value)
	if value.Key = scalar(path[0]); i >= 0 {
		result.Children[i] = value
	} else {
		result.Children = append(result.Children, value)
	}
	return result
}

// keepSpelling returns a copy of value in which what old has too is quoted as it was, since "5" is not 5.
func keepSpelling(old, value *spec.Node) *spec.Node {
	result := *value
	switch {
	case equal(old, value):
		result = *old
	case value.Shape == spec.Mapping:
		result.Children = nil
		for _, c := range value.Children {
			result.Children = append(result.Children, keepSpelling(child(old, c.Key.Written), c))
		}
	case value.Shape == spec.Sequence && old != nil && old.Shape == spec.Sequence:
		result.Children = nil
		for i, partner := range pair(old.Children, value.Children) {
			if partner < 0 {
				result.Children = append(result.Children, value.Children[i])
			} else {
				result.Children = append(result.Children, keepSpelling(old.Children[partner], value.Children[i]))
			}
		}
	}
	result.Key = value.Key
	return &result
}

// pair returns, for each wanted item, the index of the old one that it stems from, or -1.
func pair(old, wanted []*spec.Node) []int {
	partners, taken := slices.Repeat([]int{-1}, len(wanted)), make([]bool, len(old))
	sameKind := func(a, b *spec.Node) bool {
		return a.Shape == b.Shape && (a.Shape != spec.Mapping || len(a.Children) > 0 && child(b, a.Children[0].Key.Written) != nil)
	}
	for _, alike := range []func(a, b *spec.Node) bool{equal, sameKind} {
		for i, item := range wanted {
			for j := 0; j < len(old) && partners[i] < 0; j++ {
				if !taken[j] && alike(old[j], item) {
					partners[i], taken[j] = j, true
				}
			}
		}
	}
	return partners
}

// block is some lines of a text, and the number of the first.
type block struct {
	lines []string
	first int
}

// chunk is one entry or item of a block.
type chunk struct {
	// above are the comments and empty lines before it.
	above []string
	block
}

func isContent(line string) bool {
	line = strings.TrimSpace(line)
	return line != "" && line[0] != '#' && line != "---"
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " "))] }

func isItem(line string) bool { return strings.HasPrefix(strings.TrimSpace(line)+" ", "- ") }

// split cuts a block into its entries or items, and what follows the last.
func (b block) split(shape spec.Shape) (chunks []chunk, indent string, below []string) {
	for i, line := range b.lines {
		closes := strings.IndexAny(strings.TrimSpace(line), "]}") == 0
		switch {
		case !isContent(line):
			below = append(below, line)
			continue
		case chunks == nil || indentOf(line) == indent && isItem(line) == (shape == spec.Sequence) && !closes:
			indent, chunks = indentOf(line), append(chunks, chunk{below, block{[]string{line}, b.first + i}})
		default:
			last := &chunks[len(chunks)-1]
			last.lines = append(append(last.lines, below...), line)
		}
		below = nil
	}
	return chunks, indent, below
}

func editMapping(b block, old, wanted *spec.Node, depth int) (lines []string) {
	chunks, indent, below := b.split(spec.Mapping)
	byLine := map[int]*spec.Node{}
	for _, c := range slices.Backward(old.Children) {
		byLine[c.Key.Line] = c
	}
	var added []*spec.Node
	for _, c := range wanted.Children {
		was := child(old, c.Key.Written)
		if inherited := was != nil && (was.Key.Line < b.first || was.Key.Line >= b.first+len(b.lines)); was == nil || inherited && !equal(was, c) {
			added = append(added, c)
		}
	}
	addBefore := func(rank int) {
		slices.SortStableFunc(added, func(x, y *spec.Node) int { return rankOf(x, depth) - rankOf(y, depth) })
		for ; len(added) > 0 && rankOf(added[0], depth) < rank; added = added[1:] {
			if depth == 0 && len(lines) > 0 && rankOf(added[0], depth) >= 0 && lines[len(lines)-1] != "" {
				lines = append(lines, "")
			}
			lines = append(lines, renderEntry(added[0], indent, depth+1)...)
		}
	}
	if chunks == nil {
		lines, below = below, nil
	}
	for i, c := range chunks {
		was := byLine[c.first]
		if was == nil { // `<<`, which brings in other entries
			lines = slices.Concat(lines, c.above, c.lines)
			continue
		}
		if i == 0 && depth == 0 {
			lines, c.above = c.above, nil // the file's heading
		}
		addBefore(rankOf(was, depth))
		if now := child(wanted, was.Key.Written); now != nil {
			lines = slices.Concat(lines, c.above, editEntry(c.block, was, now, depth+1))
		}
	}
	addBefore(len(sections))
	return append(lines, below...)
}

// rankOf orders the entries of the file itself. All deeper ones rank the same.
func rankOf(entry *spec.Node, depth int) int {
	if depth > 0 {
		return -1
	}
	return slices.Index(sections, entry.Key.Written)
}

func editEntry(b block, old, wanted *spec.Node, depth int) []string {
	body := block{b.lines[1:], b.first + 1}
	inBody := old.Shape == wanted.Shape && old.Shape != spec.Scalar && opensBlock(b.lines)
	inBraces := indentOf(b.lines[0]) + spell(wanted.Key, false) + ": " + inline(wanted, false)
	switch {
	case equal(old, wanted):
		return b.lines
	case wanted.Shape != spec.Scalar && len(wanted.Children) == 0:
		return withComments(renderEntry(wanted, indentOf(b.lines[0]), depth), b.lines[:1])
	case len(b.lines) == 1 && old.Shape == spec.Mapping && len(old.Children) > 0 && len(inBraces) <= max(widestLine, len(b.lines[0])):
		return withComments([]string{inBraces}, b.lines)
	case inBody && old.Shape == spec.Mapping:
		return append([]string{b.lines[0]}, editMapping(body, old, wanted, depth)...)
	case inBody:
		return append([]string{b.lines[0]}, editSequence(body, old, wanted, depth)...)
	}
	return withComments(renderEntry(wanted, indentOf(b.lines[0]), depth), b.lines)
}

// opensBlock reports whether an entry's value is written on the lines below its key, without braces or brackets.
func opensBlock(lines []string) bool {
	tokens := lexer.Tokenize(lines[0])
	first := slices.IndexFunc(lines[1:], isContent)
	return first >= 0 && strings.IndexAny(strings.TrimSpace(lines[1+first]), "[{*") != 0 && !slices.ContainsFunc(tokens, func(t *token.Token) bool {
		return t.Type == token.MappingStartType || t.Type == token.SequenceStartType
	})
}

func editSequence(b block, old, wanted *spec.Node, depth int) (lines []string) {
	chunks, indent, below := b.split(spec.Sequence)
	for i, partner := range pair(old.Children, wanted.Children) {
		if partner < 0 || partner >= len(chunks) {
			lines = append(lines, renderItem(wanted.Children[i], indent, depth+1)...)
			continue
		}
		c := chunks[partner]
		lines = slices.Concat(lines, c.above, editItem(c.block, old.Children[partner], wanted.Children[i], depth+1))
	}
	return append(lines, below...)
}

func editItem(b block, old, wanted *spec.Node, depth int) []string {
	indent, undashed := indentOf(b.lines[0]), strings.Replace(b.lines[0], "-", " ", 1)
	switch {
	case equal(old, wanted):
		return b.lines
	case len(wanted.Children) > 0 && wanted.Shape == spec.Mapping && strings.IndexAny(strings.TrimSpace(undashed), "{*&") != 0:
		return withDash(editMapping(block{append([]string{undashed}, b.lines[1:]...), b.first}, old, wanted, depth), len(indent))
	}
	return withComments(renderItem(wanted, indent, depth), b.lines)
}

// withComments carries the comments of old lines over: the first line's stays at its end, and the others go above.
func withComments(lines, old []string) []string {
	var above []string
	for _, t := range lexer.Tokenize(strings.Join(old, "\n")) {
		switch comment := "#" + strings.TrimRight(t.Value, "\n"); {
		case t.Type != token.CommentType:
		case t.Position.Line == 1:
			// A comment that was lined up with others stays in its column.
			before, gap := strings.TrimSuffix(old[0], comment), 1
			if strings.HasSuffix(before, "  ") {
				gap = len(before) - len(lines[0])
			}
			lines[0] += fmt.Sprintf("%*s%s", max(1, gap), "", comment)
		default:
			above = append(above, indentOf(old[0])+comment)
		}
	}
	return append(above, lines...)
}
