package reference_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"gateway/internal/catalog"
	"gateway/internal/reference"
	"gateway/internal/spec"
)

var update = flag.Bool("update", false, "rewrite docs/reference")

func TestPagesAreCurrent(t *testing.T) {
	for name, want := range reference.Pages(catalog.All) {
		path := filepath.Join("..", "..", "docs", "reference", name)
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is stale; run go test ./internal/reference -update", path)
		}
	}
}

func TestEveryKindIsDescribedAndItsExampleDecodes(t *testing.T) {
	checkKinds(t, catalog.Sources, false)
	checkKinds(t, catalog.Steps, true)
	checkKinds(t, catalog.Sinks, false)
}

func checkKinds[E, T any](t *testing.T, kinds []spec.Kind[E, T], named bool) {
	for _, kind := range kinds {
		for _, setting := range spec.Descriptions(kind.Settings) {
			if setting.Doc == "" {
				t.Errorf("%s: %s has no doc", kind.Name, setting.Name)
			}
		}
		node, mistakes := spec.Parse([]byte(kind.Example), nil)
		if len(mistakes) == 0 && named {
			node = node.Child(kind.Name)
		}
		if len(mistakes) > 0 || node == nil || kind.Doc == "" {
			t.Errorf("%s lacks a doc or a readable example: %v", kind.Name, mistakes)
			continue
		}
		_, mistakes = kind.Decode(node, t.TempDir())
		for _, mistake := range mistakes {
			if !strings.Contains(mistake.Message, "there is no file") {
				t.Errorf("the example of %s: %v", kind.Name, mistake)
			}
		}
	}
}

func TestSchemaAcceptsTheCasesAndRefusesMistakes(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	text, _ := json.Marshal(reference.Schema(catalog.All))
	if err := compiler.AddResource("schema.json", fromJSON(t, text)); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("schema.json")
	validate := func(configuration []byte) error {
		text, err := yaml.YAMLToJSON(configuration)
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(fromJSON(t, text))
	}
	paths, _ := filepath.Glob("../../test/cases/*/gateway.yaml")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		configuration, _ := os.ReadFile(path)
		if err := validate(configuration); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, wrong := range []string{
		"title: x",
		"sources: {a: {type: mqtt, url: x}}",
		"sources: {a: {type: mqtt, url: x, topics: [a], version: 4}}",
		"pipelines: {a: {from: b, steps: [{filtr: x}]}}",
		"limits: {keys: 0}",
	} {
		if validate([]byte(wrong)) == nil {
			t.Errorf("the schema accepts %s", wrong)
		}
	}
}

func fromJSON(t *testing.T, text []byte) (value any) {
	t.Helper()
	if err := json.Unmarshal(text, &value); err != nil {
		t.Fatal(err)
	}
	return value
}
