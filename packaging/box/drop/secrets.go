package drop

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Secrets are the values for ${NAME} in the configuration.
type Secrets map[string]string

var assignment = regexp.MustCompile(`^(?:export\s+)?([A-Za-z_]\w*)\s*=\s*([^\x00]*)$`)

// add takes the NAME=value lines of a text. A value is taken as it stands, but for quotes around it.
func (s Secrets) add(text string) (err error) {
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		match := assignment.FindStringSubmatch(line)
		switch {
		case line == "" || line[0] == '#':
		case match == nil:
			// The line itself may be a secret.
			err = errors.Join(err, fmt.Errorf("%s:%d: this line is not NAME=value, and was left out; drop the file again", secretsFile, i+1))
		case garbled(line):
			err = errors.Join(err, fmt.Errorf("%s:%d: this line is not UTF-8, and was left out; save the file as UTF-8, and drop it again", secretsFile, i+1))
		default:
			s[match[1]] = unquoted(match[2])
		}
	}
	return err
}

func unquoted(value string) string {
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		return value[1:last]
	}
	return value
}

// Environ returns the secrets as the environment of a process.
func (s Secrets) Environ() []string {
	environ := []string{}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		environ = append(environ, name+"="+s[name])
	}
	return environ
}

// EnvironmentFile returns the secrets as systemd reads them.
func (s Secrets) EnvironmentFile() string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s)) {
		fmt.Fprintf(&text, "%s=\"%s\"\n", name, escape.Replace(s[name]))
	}
	return text.String()
}
