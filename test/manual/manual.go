// Package manual reads the README and docs/, so that tests can hold them to the product.
package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Page is one Markdown file.
type Page struct {
	Path, Text string
}

// Block is a fenced piece of a page, without the page's indentation.
type Block struct {
	// Place is its file and line.
	Place string
	Text  string
}

// Pages reads the pages of the repository at root.
func Pages(t testing.TB, root string) (pages []Page) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "examples/*/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are valid
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			pages = append(pages, Page{path, string(text)})
		}
	}
	if len(pages) == 0 {
		t.Fatalf("%s holds no manual", root)
	}
	return pages
}

var fenced = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

// Blocks returns those in one of the given languages.
func (p Page) Blocks(languages ...string) (blocks []Block) {
	for _, at := range fenced.FindAllStringSubmatchIndex(p.Text, -1) {
		if indent := p.Text[at[2]:at[3]]; slices.Contains(languages, p.Text[at[4]:at[5]]) {
			blocks = append(blocks, Block{
				Place: fmt.Sprintf("%s:%d", filepath.Base(p.Path), 1+strings.Count(p.Text[:at[0]], "\n")),
				Text:  strings.ReplaceAll("\n"+p.Text[at[6]:at[7]], "\n"+indent, "\n")[1:],
			})
		}
	}
	return blocks
}

// Prose is the page without its blocks.
func (p Page) Prose() string { return fenced.ReplaceAllString(p.Text, "") }
