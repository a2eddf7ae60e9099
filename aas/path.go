package aas

import (
	"net/url"
	"strconv"
	"strings"
)

// step is one part of a path: an idShort, or an index such as "[1]".
type step string

func stepsOf(path string) (steps []step) {
	for part := range strings.SplitSeq(strings.ReplaceAll(path, "[", ".["), ".") {
		steps = append(steps, step(part))
	}
	return steps
}

func (s step) isIndex() bool { return strings.HasPrefix(string(s), "[") }

func (s step) leadsTo(index int, idShort string) bool {
	if s.isIndex() {
		return string(s) == "["+strconv.Itoa(index)+"]"
	}
	return string(s) == idShort
}

// dotted spells steps as one segment of a Part 2 URL.
func dotted(steps []step) string {
	var path strings.Builder
	for i, s := range steps {
		if i > 0 && !s.isIndex() {
			path.WriteByte('.')
		}
		path.WriteString(url.PathEscape(string(s)))
	}
	return path.String()
}

// slashed spells steps as the segments of an older server's URL.
func slashed(steps []step) string {
	segments := make([]string, len(steps))
	for i, s := range steps {
		segments[i] = url.PathEscape(strings.Trim(string(s), "[]"))
	}
	return strings.Join(segments, "/")
}
