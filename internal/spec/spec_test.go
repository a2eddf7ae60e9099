package spec

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gateway/internal/event"
)

type inner struct {
	Min *float64 `setting:"min" doc:"…"`
}

type example struct {
	URL    string           `setting:"url,required,neutral" doc:"The address."`
	Every  time.Duration    `setting:"every" default:"5s"`
	Count  int              `setting:"count" min:"1" max:"2e9"`
	Mode   string           `setting:"mode" choices:"fast,safe" default:"safe"`
	By     []string         `setting:"by"`
	Token  Secret           `setting:"token"`
	Set    Map[Expr]        `setting:"set"`
	Match  []Expr           `setting:"match"`
	Values Map[event.Value] `setting:"values"`
	Bounds Map[inner]       `setting:"bounds"`
	File   File             `setting:"file"`
}

func read(dir, text string) (settings example, mistakes []Mistake) {
	node, mistakes := Parse([]byte(text), func(name string) (string, error) {
		if name == "UNSET" {
			return "", errors.New("not set")
		}
		return "a, b}: #" + name, nil
	})
	if len(mistakes) == 0 {
		mistakes = Decode(node, dir, &settings)
	}
	return settings, mistakes
}

func TestDecode(t *testing.T) {
	got, mistakes := read("", `
url: &address "x$${KEPT}"
every: 1d12h
count: 1e9
mode: FAST
by: 01067
set: {z: "mod(x, 2)", a: *address}
values: {<<: {code: 01067, n: 1}, n: 2, big: 9007199254740993, word: no, quoted: "3", env: ${V}}
bounds: {x: {min: 0}, y: {}}
`)
	const want = "x${KEPT} 36h0m0s 1000000000 fast [01067] [{z mod(x, 2)} {a x${KEPT}}] 0 <nil>"
	if text := fmt.Sprintln(got.URL, got.Every, got.Count, got.Mode, got.By, got.Set, *got.Bounds[0].Value.Min, got.Bounds[1].Value.Min); text != want+"\n" || mistakes != nil {
		t.Errorf("got %s with %v", text, mistakes)
	}
	var values []byte
	for _, entry := range got.Values {
		values = entry.Value.AppendJSON(append(values, ' '))
	}
	if string(values) != ` 2 9007199254740993 "no" "3" "a, b}: #V" "01067"` {
		t.Errorf("values: %s", values)
	}
}

func TestColonWithoutSpaceIsTextInAList(t *testing.T) {
	for text, want := range map[string]string{
		"{url: x, by: [06:00, 14:00:30,6:05 , plc:4840, a b:c d]}": `["06:00" "14:00:30" "6:05" "plc:4840" "a b:c d"]`,
		"{url: x, by: [\n  06:00,\n  ns=2;s=a:b\n]}":               `["06:00" "ns=2;s=a:b"]`,
		"{url: x, by: 06:00}":                                      `["06:00"]`,
		"url: x\nby: [06:00, 14:00]":                               `["06:00" "14:00"]`,
	} {
		if got, mistakes := read("", text); fmt.Sprintf("%q", got.By) != want || mistakes != nil {
			t.Errorf("%q: got %q with %v", text, got.By, mistakes)
		}
	}
	node, _ := Parse([]byte(`{steps: [filter: ok, limit: 5, "keep":a, {drop:b}]}`), nil)
	for _, step := range node.Child("steps").Children {
		if step.Shape != Mapping {
			t.Errorf("a pair has become the text %q", step.Text)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"every: 1s":                      `1:1: the value needs "url": The address`,
		"ulr: x":                         `1:1: unknown setting "ulr"; did you mean "url"?`,
		"url: x\nevery: 5":               "2:8: every: a duration needs a unit, as in 5ms, 5s or 5m",
		"url: x\nevery: 0s":              "2:8: every: it must be longer than zero",
		"url: x\nevery: 999999d":         "at most 100 years",
		"url: x\ncount: 0":               "at least 1",
		"url: x\ncount: 1.5":             "not a whole number",
		"url: x\ncount: ${SECRET}":       `"${SECRET}" is not a number`,
		"url: x\nmode: sfae":             `did you mean "safe"?`,
		"url: ${UNSET}":                  "1:6: not set",
		"url: x\nurl: y":                 `2:1: "url" is already set on line 1`,
		"url: [x]":                       "not a list",
		"url: x\nset: {a: mod(x, 2)}":    "2:10: inside braces YAML ends the value of a at the comma; put the whole value in quotes",
		"url: x\nmatch: [max(a, b) > 1]": "put it in quotes",
		"url: !ok":                       "YAML reads !ok as a tag; put the whole expression in quotes",
		"url: ! ok":                      "as a tag",
		"url: *.x":                       "as an alias",
		"url: x\ntoken_file: y":          "write token: ${file:PATH}",
		"url: x\nfile: nothing":          "there is no file nothing",
		"url: x\n\tevery: 1s":            "not valid YAML",
		"url: x\n---\nevery: 1s":         "a second document",
		"url: &a [*a]":                   "levels",
		strings.Repeat("[", 100_000):     "nested more than",
		strings.Repeat("- ", 100_000):    "nested more than",
		laughs():                         "more than 500000 values",
	} {
		if _, mistakes := read("", text); len(mistakes) != 1 || !strings.Contains(mistakes[0].Error(), want) {
			t.Errorf("%.40q: got %.300s, want %s", text, fmt.Sprint(mistakes), want)
		}
	}
}

func laughs() string {
	text := "a0: &a0 [x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	return text
}

func TestIdentityIsWhatStateDependsOn(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"a": "one", "copy": "one", "b": "two"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	identity := func(text string) string {
		settings, mistakes := read(dir, text)
		if mistakes != nil {
			t.Fatal(mistakes)
		}
		return Identity(&settings)
	}
	base := identity("{url: x, by: m, file: a}")
	for text, same := range map[string]bool{
		"url: other\nfile: copy\nby: [m]\nevery: 5000ms\ntoken: t": true,
		"{url: x, by: m, file: b}":                                 false,
		"{url: x, by: n, file: a}":                                 false,
		"{url: x, by: m, file: a, every: 6s}":                      false,
	} {
		if (identity(text) == base) != same {
			t.Errorf("%q: the same should be %v", text, same)
		}
	}
}

func TestLocateFindsASettingsLine(t *testing.T) {
	node, _ := Parse([]byte("set:\n  oven.power: x\nby:\n  - a\n  - b\n"), nil)
	got := fmt.Sprint(node.Locate(errors.Join(Errorf("set.oven.power", "one"), Errorf("by.1", "two"), Errorf("absent", "three"))))
	if got != "[2:15: one 5:5: two 1:1: three]" {
		t.Error(got)
	}
}
