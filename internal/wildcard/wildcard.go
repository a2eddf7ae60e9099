// Package wildcard matches field names against patterns in which * stands for any text.
package wildcard

import "strings"

// In reports whether a pattern holds a wildcard.
func In(pattern string) bool { return strings.Contains(pattern, "*") }

// Match reports whether name fits pattern. Only * is special, because names such as "Torque [Nm]" are common.
func Match(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	rest, fits := strings.CutPrefix(name, parts[0])
	if !fits || len(parts) == 1 {
		return pattern == name
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, fits = strings.Cut(rest, part); !fits {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}
