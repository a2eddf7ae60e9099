package spec

import (
	"errors"
	"fmt"
	"strings"
)

// Mistake is something wrong at a place in a configuration.
type Mistake struct {
	Line, Column int
	Message      string
}

func (m Mistake) Error() string { return fmt.Sprintf("%d:%d: %s", m.Line, m.Column, m.Message) }

// Mistakef reports a mistake at the node.
func (n *Node) Mistakef(format string, args ...any) Mistake {
	return Mistake{Line: n.Line, Column: n.Column, Message: fmt.Sprintf(format, args...)}
}

type settingError struct {
	path string
	error
}

func (e settingError) Unwrap() error { return e.error }

// Errorf is an error about one of a component's settings, so that it is shown
// at that setting's line. The path is dotted, as in "select.mean" or "topics.0".
// Report several with errors.Join.
func Errorf(path, format string, args ...any) error {
	return settingError{path, fmt.Errorf(format, args...)}
}

// Locate turns the error of a component, whose settings are at the node, into mistakes.
func (n *Node) Locate(err error) []Mistake {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var mistakes []Mistake
		for _, part := range joined.Unwrap() {
			mistakes = append(mistakes, n.Locate(part)...)
		}
		return mistakes
	}
	if err == nil {
		return nil
	}
	if about, ok := errors.AsType[settingError](err); ok {
		n = n.nearest(about.path)
	}
	return []Mistake{n.Mistakef("%v", err)}
}

// nearest follows a dotted path as far as it leads. Keys may hold dots themselves.
func (n *Node) nearest(path string) *Node {
	for i, child := range n.Children {
		name := fmt.Sprint(i)
		if n.Shape == Mapping {
			name = child.Key.Text
		}
		if path == name {
			return child
		}
		if rest, below := strings.CutPrefix(path, name+"."); below {
			return child.nearest(rest)
		}
	}
	return n
}
