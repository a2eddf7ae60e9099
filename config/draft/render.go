package draft

import (
	"regexp"
	"slices"
	"strings"

	"gateway/internal/spec"
)

const (
	indentStep = "  "
	// widestLine is where a value in braces or brackets gives way to a block.
	widestLine = 100
	// partDepth is the depth of a source's, pipeline's or sink's settings. What is deeper may stand in braces.
	partDepth = 2
)

var (
	plainShape = regexp.MustCompile(`^([\pL\pN_./($+]|-\d)[^\pC]*$`)
	notPlain   = regexp.MustCompile(`: | #|[ :]$|<<|^(?i:null)$`)
)

// spell writes a scalar, in quotes only where it needs them.
func spell(node *spec.Node, inBraces bool) string {
	text := node.Written
	if node.Quoted || !plainShape.MatchString(text) || notPlain.MatchString(text) || inBraces && strings.ContainsAny(text, `,[]{}"'?:`) {
		return quote(text)
	}
	return text
}

func inline(node *spec.Node, inBraces bool) string {
	var parts []string
	for _, c := range node.Children {
		part := inline(c, true)
		if node.Shape == spec.Mapping {
			part = spell(c.Key, true) + ": " + part
		}
		parts = append(parts, part)
	}
	switch node.Shape {
	case spec.Scalar:
		return spell(node, inBraces)
	case spec.Sequence:
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// renderEntry writes a key with its value, at a depth that counts from 1.
func renderEntry(node *spec.Node, indent string, depth int) []string {
	head := indent + spell(node.Key, false) + ":"
	line := head + " " + inline(node, false)
	listsSettings := node.Shape == spec.Sequence && slices.ContainsFunc(node.Children, func(c *spec.Node) bool { return c.Shape == spec.Mapping })
	if len(node.Children) == 0 || len(line) <= widestLine && !listsSettings && (depth > partDepth || node.Shape == spec.Sequence) {
		return []string{line}
	}
	return append([]string{head}, renderBody(node, indent+indentStep, depth)...)
}

func renderBody(node *spec.Node, indent string, depth int) (lines []string) {
	for _, c := range node.Children {
		if node.Shape == spec.Mapping {
			lines = append(lines, renderEntry(c, indent, depth+1)...)
		} else {
			lines = append(lines, renderItem(c, indent, depth+1)...)
		}
	}
	return lines
}

func renderItem(node *spec.Node, indent string, depth int) []string {
	if node.Shape != spec.Mapping || len(node.Children) == 0 {
		return []string{indent + "- " + inline(node, false)}
	}
	return withDash(renderBody(node, indent+indentStep, depth), len(indent))
}

// withDash makes lines an item of a list.
func withDash(lines []string, column int) []string {
	first := slices.IndexFunc(lines, isContent)
	lines[first] = lines[first][:column] + "-" + lines[first][column+1:]
	return lines
}
