package expr

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"
)

// maxLength is the longest expression, in bytes.
const maxLength = 100_000

// exactCall carries an integer past the parser, whose own are only 32 bits wide on ARM.
const exactCall = "_exact"

var (
	textOrDottedName = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`" + `|[\pL_][\pL\pN_]*(?:\.[\pL\pN_]+)+`)
	numberedPart     = regexp.MustCompile(`\.\d[\pL\pN_]*`)
)

// bracketItems respells axes.1.position, in which the lexer would see a fraction, as axes[1].position.
func bracketItems(text string) string {
	return textOrDottedName.ReplaceAllStringFunc(text, func(name string) string {
		if strings.ContainsAny(name[:1], "\"'`") {
			return name
		}
		return numberedPart.ReplaceAllStringFunc(name, func(part string) string {
			if n, err := strconv.ParseInt(part[1:], 10, 32); err == nil && fmt.Sprint(n) == part[1:] {
				return "[" + part[1:] + "]"
			}
			return `["` + part[1:] + `"]`
		})
	})
}

func parse(text string) (Tree, error) {
	if len(text) > maxLength {
		return Tree{}, fmt.Errorf("an expression can be at most %d bytes long", maxLength)
	}
	bracketed := bracketItems(text)
	tokens, err := lexer.Lex(file.NewSource(bracketed))
	if err != nil {
		return Tree{}, syntaxError(text, err)
	}
	source := []rune(bracketed)
	for _, token := range slices.Backward(tokens) {
		if n := integerOf(token); n > math.MaxInt32 {
			source = slices.Replace(source, token.From, token.To, []rune(fmt.Sprintf(`%s("%d")`, exactCall, n))...)
		}
	}
	// Declared as ours, count and sum are parsed as plain calls.
	config := &conf.Config{Functions: conf.FunctionsTable{}, MaxNodes: conf.DefaultMaxNodes}
	for name := range builtin.Index {
		config.Functions[name] = &builtin.Function{}
	}
	tree, err := parser.ParseWithConfig(string(source), config)
	if err != nil {
		return Tree{}, syntaxError(text, err)
	}
	return Tree{tree.Node}, nil
}

// integerOf returns a token's value, or 0 if it is no integer.
func integerOf(token lexer.Token) int64 {
	base := 0
	if strings.Trim(token.Value, "0123456789") == "" {
		base = 10 // a leading zero makes no octal number
	}
	if n, err := strconv.ParseInt(token.Value, base, 64); err == nil && token.Kind == lexer.Number {
		return n
	}
	return 0
}

var (
	operatorCall = regexp.MustCompile(`(^|[(!&|,])\s*(contains|startsWith|endsWith|matches)\s*\(`)
	ifCall       = regexp.MustCompile(`(?i)\bif\s*\(.*,`)
	unitNumber   = regexp.MustCompile(`bad number syntax: "[\d.]+[mshd]"`)
)

func syntaxError(text string, err error) error {
	message := err.Error()
	if located, ok := errors.AsType[*file.Error](err); ok {
		message = located.Message
	}
	switch {
	case strings.Contains(message, `Operator("=")`), strings.Contains(message, "'='"):
		message = "compare with ==, not ="
	case strings.Contains(text, "<>"):
		message = "write != for not equal"
	case operatorCall.MatchString(text):
		message = `contains, startsWith, endsWith and matches stand between their values, as in name contains "press"`
	case ifCall.MatchString(text):
		message = "write a choice as condition ? this : that"
	case unitNumber.MatchString(message):
		message = "numbers have no units here; a duration is in seconds"
	case strings.Contains(message, "EOF"):
		message = "it ends too early"
	case strings.Contains(message, "Identifier("):
		message += `; join conditions with && or ||, and write a name with spaces as field("its name")`
	}
	return fmt.Errorf("cannot read the expression %q: %s", text, message)
}
