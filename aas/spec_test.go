package aas

import (
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/dlclark/regexp2/v2"
	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"gateway/test/servers"
)

// ecmaPattern runs the schemas' patterns, which Go's own engine cannot compile.
type ecmaPattern struct{ *regexp2.Regexp }

func (p ecmaPattern) MatchString(text string) bool {
	matches, _ := p.Regexp.MatchString(text)
	return matches
}

// specification is the folder of one version of the API. It loads the files that the schemas refer to by URL.
type specification string

func (s specification) Load(url string) (any, error) {
	file, local := strings.CutPrefix(url, "file://")
	if !local {
		file = filepath.Join(string(s), path.Base(path.Dir(url)), "openapi.yaml")
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	// The kinds of value overlap, so that no object is exactly one of them.
	if strings.Contains(file, "Part2") {
		text = []byte(strings.ReplaceAll(string(text), "oneOf:", "anyOf:"))
	}
	var document any
	err = yaml.Unmarshal(text, &document)
	return document, err
}

func newCompiler(loader jsonschema.URLLoader) *jsonschema.Compiler {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft4)
	compiler.UseLoader(loader)
	compiler.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
		// Version 3.1 doubles the backslashes in one of its patterns.
		if strings.Contains(pattern, `\\x09`) {
			pattern = strings.ReplaceAll(pattern, `\\`, `\`)
		}
		compiled, err := regexp2.Compile(pattern, regexp2.ECMAScript)
		return ecmaPattern{compiled}, err
	})
	return compiler
}

func validate(t *testing.T, compiler *jsonschema.Compiler, location, target, body string) {
	t.Helper()
	schema, err := compiler.Compile(location)
	if err != nil {
		t.Fatal(err)
	}
	answer, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
	if err == nil {
		err = schema.Validate(answer)
	}
	if err != nil {
		t.Errorf("%s gave %s: %v", target, body, err)
	}
}

// The API's own schemas take any element for any other, so the metamodel's check the whole.
func TestTheEnvironmentFollowsTheMetamodel(t *testing.T) {
	for _, version := range []string{"v3.0.9", "v3.1.2"} {
		_, body := ask(press(), http.MethodGet, "/serialization", "")
		validate(t, newCompiler(jsonschema.FileLoader{}), servers.Shared(t, "aas/spec/metamodel-"+version+"/aas.json"), version, body)
	}
}

func TestEveryReadingOperationFollowsTheAPI(t *testing.T) {
	if testing.Short() {
		t.Skip("the specification takes long to parse")
	}
	for _, version := range []string{"v3.0.4", "v3.1.2"} {
		spec := specification(servers.Shared(t, "aas/spec/api-"+version))
		files, _ := filepath.Glob(string(spec) + "/*RepositoryServiceSpecification/*.yaml")
		compiler, operations := newCompiler(spec), 0
		for _, file := range files {
			document, err := spec.Load("file://" + file)
			if err != nil {
				t.Fatal(err)
			}
			for route, methods := range document.(object)["paths"].(object) {
				if get, readable := methods.(object)["get"].(object); readable {
					checkOperation(t, compiler, file, route, get["responses"].(object))
					operations++
				}
			}
		}
		if operations < 50 {
			t.Errorf("%s has only %d reading operations", version, operations)
		}
	}
}

func checkOperation(t *testing.T, compiler *jsonschema.Compiler, file, route string, responses object) {
	want := http.StatusOK
	if strings.Contains(route, "/operation-") || strings.HasSuffix(route, "/attachment") || strings.HasSuffix(route, "/thumbnail") {
		want = http.StatusNotFound // a served shell has no operations or files
	}
	response := file + "#/paths/" + strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(route) + "/get/responses/" + strconv.Itoa(want)
	if shared, elsewhere := responses[strconv.Itoa(want)].(object)["$ref"].(string); elsewhere {
		response = shared
	}
	for _, element := range []string{"Motor", "Motor.Speed", "Motor.Unset", "Zones", "Zones%5B1%5D", "Limits", "Label", "Tool"} {
		for _, query := range []string{"", "?level=core&limit=1"} {
			target := strings.NewReplacer("{aasIdentifier}", EncodeID("urn:press"), "{submodelIdentifier}", EncodeID("urn:process"),
				"{idShortPath}", element, "{handleId}", "1").Replace(route) + query
			status, body := ask(press(), http.MethodGet, target, "")
			if status != want {
				t.Fatalf("%s: %d %s", target, status, body)
			}
			validate(t, compiler, response+"/content/application~1json/schema", target, body)
		}
	}
}
