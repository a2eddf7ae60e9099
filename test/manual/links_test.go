package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func anchors(text string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range Pages(t, root) {
		for _, match := range link.FindAllStringSubmatch(page.Prose(), -1) {
			target := page.Path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page.Path), match[1])
			}
			text, _ := os.ReadFile(target) // a folder has no headings
			if _, err := os.Stat(target); err != nil || match[2] != "" && !slices.Contains(anchors(string(text)), match[2]) {
				t.Errorf("%s: %s leads nowhere", page.Path, match[0])
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for _, page := range Pages(t, root) {
		if name, inDocs := strings.CutPrefix(page.Path, root+"/docs/"); inDocs && !strings.Contains(readme, "(docs/"+name+")") {
			t.Errorf("the README has no link to docs/%s", name)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
