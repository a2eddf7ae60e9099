package web

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheManualListsEveryRoute(t *testing.T) {
	manual, err := os.ReadFile("../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([A-Z]+ /[^`?]*)").FindAllStringSubmatch(string(manual), -1) {
		listed = append(listed, row[1])
	}
	s := NewServer(Options{})
	routes := s.routes()
	maps.Copy(routes, s.openRoutes())
	for pattern := range routes {
		route := strings.NewReplacer("{$}", "", "...", "").Replace(pattern)
		if i := slices.Index(listed, route); i < 0 {
			t.Errorf("docs/api.md lacks %s", route)
		} else {
			listed = slices.Delete(listed, i, i+1)
		}
	}
	if len(listed) > 0 {
		t.Errorf("docs/api.md lists routes that do not exist: %q", listed)
	}
}
