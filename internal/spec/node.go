package spec

import (
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// Limits of a document, with its aliases spelled out.
const (
	maxNodes = 500_000
	maxDepth = 64
)

// Shape is the form of a Node.
type Shape uint8

// The shapes of YAML.
const (
	Empty Shape = iota
	Scalar
	Sequence
	Mapping
)

// Node is a piece of a configuration, with its place. Scalars stay text
// until a setting says what they are, so 01067 and `no` are never misread.
type Node struct {
	Shape        Shape
	Line, Column int
	// Text is a scalar with its variables filled in.
	Text string
	// Written is a scalar as it stands in the file. Messages quote this, since Text may hold a secret.
	Written string
	Quoted  bool
	// Unresolved says why a variable in Text could not be filled in.
	Unresolved error
	// Variables holds what stands in each ${} of a scalar.
	Variables []string
	// NamesFile is set by Decode on a File or Path.
	NamesFile bool
	// Key is the node's name in its mapping.
	Key      *Node
	Children []*Node
	// inBraces marks a mapping in which a comma ends a value.
	inBraces bool
}

// Child returns a mapping's value for a key, or nil.
func (n *Node) Child(key string) *Node {
	for _, child := range n.Children {
		if child.Key != nil && child.Key.Text == key {
			return child
		}
	}
	return nil
}

// Resolver returns the value of the variable written ${reference}.
type Resolver func(reference string) (string, error)

// YAML would take a variable's braces for a mapping, so they are swapped for
// private characters while parsing. Values are filled in afterwards, and so stay text.
const openMark, closeMark = "\uE000", "\uE001"

var (
	variable       = regexp.MustCompile(`\$\{([^{}\n]*)\}`)
	markedVariable = regexp.MustCompile(`\$?\$` + openMark + `[^` + closeMark + `]*` + closeMark)
	unmark         = strings.NewReplacer(openMark, "{", closeMark, "}")
)

// Parse reads one YAML document. With a nil resolver, variables stay as written.
func Parse(text []byte, resolve Resolver) (*Node, []Mistake) {
	// Without a last line break the lexer drops a tag at the end.
	tokens := lexer.Tokenize(variable.ReplaceAllString(string(text), "$$"+openMark+"${1}"+closeMark) + "\n")
	if mistakes := checkTokens(tokens); len(mistakes) > 0 {
		return nil, mistakes
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, []Mistake{syntaxMistake(err)}
	}
	c := converter{resolve: resolve, anchors: map[string]ast.Node{}}
	root := &Node{Line: 1, Column: 1}
	for _, document := range file.Docs {
		if _, directive := document.Body.(*ast.DirectiveNode); document.Body == nil || directive {
			continue
		}
		if node := c.convert(document.Body, 0); root.Shape == Empty {
			root = node
		} else {
			c.mistakes = append(c.mistakes, node.Mistakef("a second document starts here; remove the --- above it"))
		}
	}
	return root, c.mistakes
}

// checkTokens finds what the parser would misread, or take long to refuse.
func checkTokens(tokens token.Tokens) []Mistake {
	var mistakes []Mistake
	brackets, dashes := 0, 0
	for _, t := range tokens {
		if t.Prev != nil && t.Prev.Position.Line != t.Position.Line {
			dashes = 0
		}
		switch t.Type {
		case token.TagType:
			if t.Value != "!!str" {
				mistakes = append(mistakes, at(t).Mistakef("YAML reads %s as a tag; put the whole expression in quotes", t.Value))
			}
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		}
		if brackets+dashes > maxDepth {
			return append(mistakes, at(t).Mistakef("nested more than %d levels deep", maxDepth))
		}
	}
	return mistakes
}

func syntaxMistake(err error) Mistake {
	place, message := &Node{Line: 1, Column: 1}, err.Error()
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		place, message = at(syntax.GetToken()), syntax.GetMessage()
	}
	return place.Mistakef("not valid YAML: %s; indent with spaces, and quote values that hold any of : # , { [",
		unmark.Replace(message))
}

func at(t *token.Token) *Node {
	if t == nil || t.Position == nil {
		return &Node{Line: 1, Column: 1}
	}
	return &Node{Line: t.Position.Line, Column: t.Position.Column}
}

type converter struct {
	resolve  Resolver
	anchors  map[string]ast.Node
	nodes    int
	mistakes []Mistake
}

func (c *converter) convert(from ast.Node, depth int) *Node {
	node := at(from.GetToken())
	if c.nodes++; c.nodes > maxNodes || depth > maxDepth {
		c.nodes = maxNodes
		c.mistakes = []Mistake{node.Mistakef("the configuration has more than %d values or %d levels", maxNodes, maxDepth)}
		return node
	}
	switch from := from.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		c.anchors[from.Name.GetToken().Value] = from.Value
		return c.convert(from.Value, depth+1)
	case *ast.AliasNode:
		if target := c.anchors[from.Value.GetToken().Value]; target != nil {
			return c.convert(target, depth+1)
		}
		c.mistakes = append(c.mistakes, node.Mistakef("YAML reads %s as an alias; put it in quotes", from))
	case *ast.TagNode:
		node = c.convert(from.Value, depth+1)
		node.Quoted = true
	case *ast.SequenceNode:
		node.Shape = Sequence
		for _, item := range from.Values {
			node.Children = append(node.Children, c.convert(item, depth+1))
		}
	case *ast.MappingNode:
		if first, text := splitAtColon(from); first != nil {
			node = at(first)
			c.fillScalar(node, text, false)
		} else {
			c.fillMapping(node, from, depth)
		}
	case *ast.LiteralNode:
		c.fillScalar(node, from.Value.Value, true)
	default:
		t := from.GetToken()
		c.fillScalar(node, t.Value, t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType)
	}
	return node
}

// splitAtColon returns the first token and the text of a plain value that the library
// has taken for a pair, as it does with the 06:00 of {starts: [06:00]}. A pair has a space after its colon.
func splitAtColon(from *ast.MappingNode) (first *token.Token, text string) {
	if len(from.Values) != 1 {
		return nil, ""
	}
	pair := from.Values[0]
	before, after := pair.Key.GetToken(), pair.Value.GetToken()
	isItem := before.Prev != nil && (before.Prev.Type == token.SequenceStartType || before.Prev.Type == token.CollectEntryType)
	if !isItem || before.Indicator != token.NotIndicator || after.Indicator != token.NotIndicator || !strings.HasPrefix(after.Origin, after.Value) {
		return nil, ""
	}
	return before, strings.TrimSpace(before.Origin + ":" + after.Origin)
}

func (c *converter) fillMapping(node *Node, from *ast.MappingNode, depth int) {
	node.Shape, node.inBraces = Mapping, from.IsFlowStyle
	var inherited []*Node
	seen := map[string]*Node{}
	for _, pair := range from.Values {
		value := c.convert(pair.Value, depth+1)
		if pair.Key.IsMergeKey() {
			inherited = append(inherited, inheritedBy(value)...)
			continue
		}
		value.Key = c.convert(pair.Key, depth+1)
		if value.Shape != Scalar {
			value.Line, value.Column = value.Key.Line, value.Key.Column
		}
		if first := seen[value.Key.Text]; first != nil && value.Shape != Empty {
			c.mistakes = append(c.mistakes, value.Key.Mistakef("%q is already set on line %d", value.Key.Written, first.Line))
		}
		seen[value.Key.Text] = value.Key
		node.Children = append(node.Children, value)
	}
	if len(node.Children) > 0 {
		node.Line, node.Column = node.Children[0].Key.Line, node.Children[0].Key.Column
	}
	for _, value := range inherited {
		if value.Key != nil && seen[value.Key.Text] == nil {
			seen[value.Key.Text] = value.Key
			node.Children = append(node.Children, value)
		}
	}
}

// inheritedBy lists the values that `<<: merged` brings.
func inheritedBy(merged *Node) []*Node {
	if merged.Shape != Sequence {
		return merged.Children
	}
	var values []*Node
	for _, item := range merged.Children {
		values = append(values, item.Children...)
	}
	return values
}

func (c *converter) fillScalar(node *Node, text string, quoted bool) {
	node.Shape, node.Quoted, node.Written = Scalar, quoted, unmark.Replace(text)
	node.Text = markedVariable.ReplaceAllStringFunc(text, func(marked string) string {
		written := unmark.Replace(marked)
		if strings.HasPrefix(written, "$$") {
			return written[1:]
		}
		reference := written[2 : len(written)-1]
		if node.Variables = append(node.Variables, reference); c.resolve == nil {
			return written
		}
		value, err := c.resolve(reference)
		if err != nil {
			node.Unresolved = err
		}
		return value
	})
}
