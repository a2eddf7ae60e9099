// Package suggest finds what a person probably meant to type.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// listed is the most choices that a hint spells out.
const listed = 24

// Nearest returns the choice closest to word, if any is close.
func Nearest(word string, choices []string) (string, bool) {
	word = strings.ToLower(word)
	best, bestDistance := "", 0
	for _, choice := range choices {
		lower := strings.ToLower(choice)
		distance := levenshtein.ComputeDistance(word, lower)
		shorter := min(len(word), len(lower))
		near := distance <= min(max(2, len(word)/3), shorter-1) ||
			shorter >= 3 && (strings.Contains(lower, word) || strings.Contains(word, lower))
		if (near || distance == 0) && (best == "" || distance < bestDistance) {
			best, bestDistance = choice, distance
		}
	}
	return best, best != ""
}

// Hint ends a message about an unknown word: with the nearest choice, or else
// with the choices. It starts with "; ", and is empty if there is nothing to offer.
func Hint(word string, choices []string) string {
	if nearest, found := Nearest(word, choices); found {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	switch {
	case len(choices) == 0:
		return ""
	case len(choices) > listed:
		choices = append(choices[:listed:listed], "…")
	}
	return "; choose from " + strings.Join(choices, ", ")
}
