package mqtt

import (
	"fmt"
	"slices"
	"strings"

	"gateway/internal/decode"
	"gateway/internal/spec"
)

const sharePrefix = "$share/"

// filtersOf returns what to subscribe to. A broker may send a message once for
// each filter that matches it, so no two of them may match the same topic.
func filtersOf(patterns []string) ([]string, error) {
	var filters []string
	for i, pattern := range patterns {
		filter, err := decode.Filter(pattern)
		if err != nil {
			return nil, spec.Errorf(fmt.Sprint("topics.", i), "%w", err)
		}
		if !slices.ContainsFunc(filters, func(other string) bool { return covers(levels(other), levels(filter)) }) {
			filters = append(slices.DeleteFunc(filters, func(other string) bool { return covers(levels(filter), levels(other)) }), filter)
		}
	}
	for i, a := range filters {
		for _, b := range filters[:i] {
			if both, overlap := widened(levels(a), levels(b)); overlap {
				return nil, spec.Errorf("topics", "some topics match both %s and %s, and their messages would count twice; add %q, which holds both",
					b, a, strings.Join(both, "/"))
			}
		}
	}
	return filters, nil
}

func levels(filter string) []string {
	if shared, ok := strings.CutPrefix(filter, sharePrefix); ok {
		_, filter, _ = strings.Cut(shared, "/")
	}
	return strings.Split(filter, "/")
}

func isWildcard(level string) bool { return level == "+" || level == "#" }

// apart is true where one filter is for the broker's own topics, which start with $ and match no leading wildcard.
func apart(a, b []string) bool { return strings.HasPrefix(a[0], "$") != strings.HasPrefix(b[0], "$") }

// covers reports whether a matches every topic that b does.
func covers(a, b []string) bool {
	both, overlap := widened(a, b)
	return overlap && slices.Equal(both, a)
}

// widened returns the narrowest filter that holds two which overlap.
func widened(a, b []string) (both []string, overlap bool) {
	for i := 0; !apart(a, b); i++ {
		switch {
		case i < len(a) && a[i] == "#" || i < len(b) && b[i] == "#":
			return append(both, "#"), true
		case i == len(a) || i == len(b):
			return both, len(a) == len(b)
		case a[i] == b[i]:
			both = append(both, a[i])
		case isWildcard(a[i]) || isWildcard(b[i]):
			both = append(both, "+")
		default:
			return nil, false
		}
	}
	return nil, false
}
