package aas

import (
	"net/http/httptest"
	"strings"
	"testing"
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
		{"GET", process + "/$path", "", 200, `["Motor","Motor.Speed","Motor.Ok","Motor.Unset","Zones","Zones[0]","Zones[1]","Limits","Label","Tool","Tool.Name"]`},
		{"GET", process + "/$path?level=core", "", 200, `["Motor","Zones","Limits","Label","Tool"]`},
		{"GET", process + "?level=core", "", 200, `{"idShort":"Motor","modelType":"SubmodelElementCollection"}`},
		{"GET", elements + "Zones%5B1%5D/$reference", "", 200, `[{"type":"Submodel","value":"urn:process"},{"type":"SubmodelElementList","value":"Zones"},{"type":"Property","value":"1"}]`},
		{"GET", elements + "Motor.Speed/$metadata", "", 200, `{"idShort":"Speed","modelType":"Property","valueType":"xs:double"}`},
		{"GET", elements + "$value?limit=1", "", 200, `"result":{"Motor":{"Ok":true,"Speed":1450}}}`},
		{"GET", elements + "Limits.min", "", 404, "no element"},
		{"GET", "/shells/$value", "", 404, "does not offer"},
		{"GET", "/shells?assetIds=" + EncodeID(`{"name":"globalAssetId","value":"urn:press:asset"}`), "", 200, `"id":"urn:press"`},
		{"GET", "/shells?assetIds=" + EncodeID(`{"name":"serial","value":"1"}`), "", 200, `"result":[]`},
		{"GET", "/serialization?submodelIds=" + EncodeID("urn:empty"), "", 200, `{"submodels":[{"id":"urn:empty","idShort":"Empty","modelType":"Submodel"}]}`},
		{"GET", "/shells?idShort=Nope", "", 200, `"result":[]`},
	} {
		if status, body := ask(server, c.method, c.path, c.body); status != c.status || !strings.Contains(body, c.want) {
			t.Errorf("%s %s: %d %s", c.method, c.path, status, body)
		}
	}
}
