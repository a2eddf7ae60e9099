package config

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"gateway/internal/spec"
	"gateway/internal/suggest"
)

// NamesSecret reports whether the name of a variable or a setting says that it holds a secret.
func NamesSecret(name string) bool { return secretName.MatchString(name) }

var secretName = regexp.MustCompile(`(?i)(password|token|secret|authorization|api.?key)$`)

// resolve fills in ${NAME}, ${NAME:-default} and ${file:PATH}.
func (l *loader) resolve(reference string) (string, error) {
	if path, isFile := strings.CutPrefix(reference, "file:"); isFile {
		name := strings.TrimSpace(path)
		path = spec.Resolve(l.dir, name)
		l.VariableFiles = append(l.VariableFiles, path)
		text, err := ReadText(path)
		value := strings.TrimSpace(string(text))
		if BelongsToBox(name) {
			l.hide(value)
		}
		return value, err
	}
	name, fallback, hasFallback := strings.Cut(reference, ":-")
	value, set := l.box.lookUp(name)
	if !set {
		value, set = os.LookupEnv(name)
	}
	switch {
	case !set && l.boxErr != nil:
		return "", fmt.Errorf("the box's variables cannot be read: %w", l.boxErr)
	case hasFallback && value == "":
		return fallback, nil
	case set:
		if NamesSecret(name) {
			l.hide(value)
		}
		return value, nil
	}
	names := append(l.box.Variables.Names(), l.box.Secrets.Names()...)
	for _, variable := range os.Environ() {
		other, _, _ := strings.Cut(variable, "=")
		if len(other) > len(name)/2 {
			names = append(names, other)
		}
	}
	if nearest, found := suggest.Nearest(name, names); found {
		return "", fmt.Errorf("the environment variable %s is not set; did you mean %s?", name, nearest)
	}
	return "", fmt.Errorf("the environment variable %[1]s is not set; set it, or give a default as in ${%[1]s:-value}", name)
}

// tolerateUnresolved leaves the variables that have no value as they are written.
func tolerateUnresolved(node *spec.Node) {
	if node.Unresolved != nil {
		node.Text, node.Unresolved = node.Written, nil
	}
	for _, child := range node.Children {
		tolerateUnresolved(child)
	}
}

func passwordIn(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	password, _ := parsed.User.Password()
	return password
}
