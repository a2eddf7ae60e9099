package aas

import (
	"encoding/json"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"gateway/test/servers"
)

var process = "/submodels/" + EncodeID("urn:process")

func press() *Server {
	part := func(name, text string) Element {
		return Element{IDShort: name, Kind: KindPart, Text: text, Set: true, Type: Double}
	}
	return NewServer(&Shell{ID: "urn:press", IDShort: "Press", Submodels: []*Submodel{
		{ID: "urn:process", IDShort: "Process", Elements: []Element{
			Collection("Motor", Property("Speed", Double, "1450"), Property("Ok", Boolean, "true"), Property("Unset", Double, "")),
			{IDShort: "Zones", Kind: KindList, Children: []Element{Property("", Long, "1"), Property("", Long, "2")}},
			{IDShort: "Limits", Kind: KindRange, Type: Double, Children: []Element{part("min", "0"), part("max", "9")}},
			{IDShort: "Label", Kind: KindMultiLanguage, Children: []Element{part("en", "Press")}},
			{IDShort: "Tool", Kind: KindEntity, Children: []Element{Property("Name", String, "T7")}},
		}},
		{ID: "urn:empty", IDShort: "Empty"},
	}})
}

func ask(server *Server, method, path, body string) (int, string) {
	recorder := httptest.NewRecorder()
	server.ServeHTTP(recorder, httptest.NewRequest(method, path, strings.NewReader(body)))
	return recorder.Code, strings.TrimSpace(recorder.Body.String())
}

func TestServerAnswers(t *testing.T) {
	server, elements := press(), process+"/submodel-elements/"
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"GET", process + "/$value", "", 200, `{"Label":[{"en":"Press"}],"Limits":{"max":9,"min":0},"Motor":{"Ok":true,"Speed":1450},"Tool":{"entityType":"CoManagedEntity","statements":{"Name":"T7"}},"Zones":[1,2]}`},
		{"PATCH", elements + "Zones%5B1%5D/$value", "7", 204, ""},
		{"PATCH", elements + "Zones%5B0%5D/$value", `"6"`, 204, ""},
		{"GET", "/api/v3.0/shells/" + EncodeID("urn:press") + elements + "Zones/$value", "", 200, "[6,7]"},
		{"PATCH", elements + "Motor.Speed/$value", `"abc"`, 400, "cannot hold"},
		{"PATCH", elements + "Motor.Speed/$value", "", 400, "the body must be"},
		{"PATCH", elements + "Motor/$value", "1", 400, "cannot hold"},
		{"PATCH", elements + "Nope/$value", "1", 404, "no element"},
		{"DELETE", process, "", 405, "only a PATCH"},
		{"GET", "/submodels/$metadata?limit=1", "", 200, `"cursor":"MQ"`},
		{"GET", "/submodels?limit=1&cursor=MQ", "", 200, `{"paging_metadata":{},"result":[{"id":"urn:empty"`},
		{"GET", "/submodels?cursor=x", "", 400, "cursor"},
		{"GET", "/shells?idShort=Nope", "", 200, `"result":[]`},
	} {
		if status, body := ask(server, c.method, c.path, c.body); status != c.status || !strings.Contains(body, c.want) {
			t.Errorf("%s %s: %d %s", c.method, c.path, status, body)
		}
	}
}

// ecmaPattern runs the schemas' patterns, which Go's own engine cannot compile.
type ecmaPattern struct{ *regexp2.Regexp }

func (p ecmaPattern) MatchString(text string) bool {
	matches, _ := p.Regexp.MatchString(text)
	return matches
}

func TestAnswersFollowTheSchemas(t *testing.T) {
	for _, version := range []string{"v3.0.9", "v3.1.2"} {
		file := servers.Shared(t, "aas/spec/metamodel-"+version+"/aas.json")
		compiler := jsonschema.NewCompiler()
		compiler.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
			compiled, err := regexp2.Compile(pattern, regexp2.ECMAScript)
			return ecmaPattern{compiled}, err
		})
		for path, definition := range map[string]string{
			"/shells": "AssetAdministrationShell", "/submodels": "Submodel",
			process + "/submodel-elements":                        "SubmodelElement_choice",
			"/shells/" + EncodeID("urn:press") + "/submodel-refs": "Reference",
		} {
			schema, err := compiler.Compile(file + "#/definitions/" + definition)
			if err != nil {
				t.Fatal(err)
			}
			var page struct{ Result []any }
			if _, body := ask(press(), "GET", path, ""); json.Unmarshal([]byte(body), &page) != nil || len(page.Result) == 0 {
				t.Fatalf("%s: %s", path, body)
			}
			for _, item := range page.Result {
				if err := schema.Validate(item); err != nil {
					t.Errorf("%s in %s: %v", path, version, err)
				}
			}
		}
	}
}
