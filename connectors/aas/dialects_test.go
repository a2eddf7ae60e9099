package aas

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	"gateway/aas"
	"gateway/internal/event"
)

type exchange struct {
	Method, Path string
	RequestBody  string `json:"request_body"`
	Status       int
	ResponseBody string `json:"response_body"`
}

func sameJSON(a, b string) bool {
	var x, y any
	_, _ = json.Unmarshal([]byte(a), &x), json.Unmarshal([]byte(b), &y)
	return reflect.DeepEqual(x, y)
}

// replay answers as a recorded server did. A write that was not recorded fails the test.
func replay(t *testing.T, name string) *plant {
	lines, err := os.ReadFile("testdata/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return startPlant(t, func(w http.ResponseWriter, r *http.Request, body string) bool {
		// The pages after the last were not recorded. They repeat it.
		target := strings.Replace(r.RequestURI, "cursor=10&", "", 1)
		for line := range bytes.Lines(lines) {
			var e exchange
			if err := json.Unmarshal(line, &e); err != nil {
				t.Error(err)
			}
			if e.Method == r.Method && e.Path == target && (sameJSON(e.RequestBody, body) || e.Status == http.StatusNotImplemented) {
				return answer(w, e.Status, e.ResponseBody)
			}
		}
		if r.Method != http.MethodGet {
			t.Errorf("not recorded: %s %s %s", r.Method, r.RequestURI, body)
		}
		return answer(w, http.StatusNotFound, "")
	})
}

func TestReadingRecordedServers(t *testing.T) {
	const fields = `fields: {t: Process.Temperature, n: Process.BigCounter, on: Process.Running, at: Process.LastService, none: Process.Unset,
  m: Process.Motor.Bearing, z: Process.Zones, p: "Process.Axes[1].Pos", l: Process.Limits, de: Process.Label.de, w: Process.Tool.Wear, s: Nameplate.Serial}`
	for _, name := range []string{"basyx-go", "basyx-python"} {
		p := replay(t, name)
		expect(t, name, poll(t, "url: %s\nshell: https://example.com/ids/aas/press-01\n%s", p.url, fields),
			`t=21.5 n=9007199254740993 on=true at="2026-03-01T10:30:00Z" m.Vibration=0.1 m.Ok=true z=[1.5,2.5,3.5] p=20 l.min=0 l.max=100.5 de="Presse" w=0.25 s="00123"`)
		expect(t, name, poll(t, "url: %s/submodels/Nameplate", p.url), `Serial="00123"`)
		expect(t, name, poll(t, "url: %s/shells/Nope", p.url), `error: the server has no shell "Nope"; choose from Press01, …`)
	}
}

func TestWritingRecordedServers(t *testing.T) {
	const address = "url: %s\nsubmodel: https://example.com/ids/sm/press-01/process"
	p := replay(t, "basyx-go")
	account := drain(t, connect(t, address, p.url),
		point(1, "Temperature", 22.5, "Count", 43.0, "BigCounter", event.Int(9007199254740995), "Running", false, "State", "", "Unset", 1.25,
			"LastService", event.Time(1775030400123456789), "vibration", 0.2, "Zones", []any{nil, 9.5, nil}, "axes.1.pos", 21.0, "Tool.Wear", 0.5),
		point(1, "Temperature", "abc"), point(1, "Count", 99999999999.0), point(1, "Running", "maybe"))
	expect(t, "account", account, "[rejected 1: wrong type rejected 2: wrong type rejected 3: wrong type]")
	expect(t, "writes", len(p.writes()), "11")

	p = replay(t, "basyx-python")
	expect(t, "account", drain(t, connect(t, address, p.url), point(1, "Temperature", 40.5), point(1, "Temperature", 40.5)), "[]")
	expect(t, "PUTs and PATCHes", []int{p.count("PUT"), p.count("PATCH")}, "[2 3]")
}

func TestDialectsOfPatch(t *testing.T) {
	for name, c := range map[string]struct {
		takes func(body string) bool
		want  string
	}{
		"typed":   {func(body string) bool { return body == `"run"` || body[0] != '"' && body[0] != '{' }, `[…"run" …"1" … 1 PATCH FailureRisk/$value 2]`},
		"wrapped": {func(body string) bool { return body[0] == '{' }, `[… {"State":"run"} …{"FailureRisk":"1"} PATCH FailureRisk/$value {"FailureRisk":"2"}]`},
	} {
		p := startPlant(t, func(w http.ResponseWriter, r *http.Request, body string) bool {
			if r.Method != http.MethodGet && c.takes(body) {
				return answer(w, http.StatusNoContent, "")
			}
			return r.Method != http.MethodGet && answer(w, http.StatusBadRequest, "")
		})
		expect(t, name, drain(t, connect(t, condition, p.url), point(1, "State", "run"), point(1, "FailureRisk", 1.0), point(1, "FailureRisk", 2.0)), "[]")
		expect(t, name, p.writes(), c.want)
	}
}

func TestNotFoundForAnUnchangedValue(t *testing.T) {
	var last string
	p := startPlant(t, func(w http.ResponseWriter, r *http.Request, body string) (unchanged bool) {
		if r.Method == http.MethodPatch {
			unchanged, last = body == last, body
		}
		return unchanged && answer(w, http.StatusNotFound, "")
	})
	expect(t, "account", drain(t, connect(t, condition, p.url), point(1, "FailureRisk", 21.5), point(2, "FailureRisk", 21.5)), "[]")
	expect(t, "writes", len(p.writes()), "2")
}

func TestPutKeepsTheRestOfAnElement(t *testing.T) {
	const list = `{"idShort":"Axes","modelType":"SubmodelElementList","semanticId":{"keys":[]},"value":[{"modelType":"Range","valueType":"xs:int","max":"2"}]}`
	p := serveDocuments(t, map[string]string{
		"/submodel":                        `{"modelType":"Submodel","id":"s","submodelElements":[` + list + `]}`,
		"/submodel/submodel-elements/Axes": list,
	})
	drain(t, connect(t, "url: %s/submodel\nfields: {low: 'Axes[0].min'}", p.url), point(1, "low", 1.0))
	if body, _ := strings.CutPrefix(p.writes()[0], "PUT Axes "); !sameJSON(body, strings.Replace(list, `"max"`, `"min":"1","max"`, 1)) {
		t.Errorf("wrote %s", p.writes())
	}
}

// AASX Server takes the name in a wrapped value for the element's new idShort, and a list's item has none.
func TestListItemsKeepTheirIndexesAndNames(t *testing.T) {
	const list = `{"idShort":"L","modelType":"SubmodelElementList","value":[{"modelType":"Property","value":"0"},
		{"modelType":"File","value":"a.pdf"},{"modelType":"Property","valueType":"xs:int","value":"2"}]}`
	p := serveDocuments(t, map[string]string{
		"/submodel":                     "\ufeff" + `{"modelType":"Submodel","id":"s","submodelElements":[{"idShort":"Manual","modelType":"File"},` + list + `]}`,
		"/submodel/submodel-elements/L": "\ufeff" + list,
	})
	expect(t, "values", poll(t, "url: %s/submodel", p.url), `L[0]="0" L[2]=2`)
	drain(t, connect(t, "url: %s/submodel\ndialect: v3-wrapped\nfields: {n: 'L[2]'}", p.url), point(1, "n", 7.0))
	if body, _ := strings.CutPrefix(p.writes()[0], "PUT L "); !sameJSON(body, strings.Replace(list, `"2"`, `"7"`, 1)) {
		t.Errorf("wrote %s", p.writes())
	}
}

func TestFailingOnANameIsNotFailingOnAnID(t *testing.T) {
	for failsOn, want := range map[string]string{"/Condition": "FailureRisk=0…", aas.EncodeID("urn:m1:condition"): "error: …500…"} {
		p := startPlant(t, func(w http.ResponseWriter, r *http.Request, _ string) bool {
			return strings.HasSuffix(r.URL.Path, failsOn) && answer(w, http.StatusInternalServerError, "")
		})
		for _, address := range []string{"/shells/m1/submodels/Condition", "/submodels/urn:m1:condition", "/submodels/" + aas.EncodeID("urn:m1:condition")} {
			expect(t, failsOn+" at "+address, poll(t, "url: %s%s", p.url, address), want)
		}
	}
}

// serveDocuments answers a GET with the document at its path. It takes every PUT, with an OK that is called HTML, as Flask's is.
func serveDocuments(t *testing.T, documents map[string]string) *plant {
	return startPlant(t, func(w http.ResponseWriter, r *http.Request, _ string) bool {
		if r.Method == http.MethodPut {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			return answer(w, http.StatusOK, "OK")
		}
		if document, found := documents[r.URL.Path]; found {
			return answer(w, http.StatusOK, document)
		}
		return answer(w, http.StatusNotFound, "")
	})
}

func TestBaSyxV1(t *testing.T) {
	const submodel = `{"idShort":"Process","identification":{"idType":"IRI","id":"urn:p"},"modelType":{"name":"Submodel"},"submodelElements":[
		{"idShort":"Motor","modelType":{"name":"SubmodelElementCollection"},"value":[
			{"idShort":"Speed","modelType":{"name":"Property"},"value":1450,"valueType":"double"},
			{"value":"true","idShort":"On","modelType":{"name":"Property"},"valueType":{"dataObjectType":{"name":"Boolean"}}}]},
		{"idShort":"Label","modelType":{"name":"MultiLanguageProperty"},"value":{"langString":[{"language":"en","text":"Press"}]}},
		{"idShort":"Start","modelType":{"name":"Operation"}}]}`
	const shell = `{"idShort":"A","identification":{"id":"urn:a"},"modelType":{"name":"AssetAdministrationShell"},"submodels":[{"keys":[{"value":"urn:p"}]}]}`
	p := serveDocuments(t, map[string]string{
		"/shells":                                      "[" + shell + "]",
		"/shells/urn:a":                                shell,
		"/shells/urn:a/aas":                            shell,
		"/aas/submodels":                               "[" + submodel + "]",
		"/aas/submodels/Process/submodel":              submodel,
		"/shells/urn:a/aas/submodels":                  "[" + submodel + "]",
		"/shells/urn:a/aas/submodels/Process/submodel": submodel,
	})
	for _, address := range []string{"", "/shells/urn:a/aas", "/shells/A/aas", "\nshell: urn:a"} {
		expect(t, address, poll(t, "url: %s%s", p.url, address), `Process.Motor.Speed=1450 Process.Motor.On=true Process.Label.en="Press"`)
	}
	for _, address := range []string{"/aas/submodels/Process", "/shells/A/aas/submodels/Process/submodel", "\nshell: urn:a\nsubmodel: Process"} {
		expect(t, address, poll(t, "url: %s%s", p.url, address), `Motor.Speed=1450 …`)
	}
	drain(t, connect(t, "url: %s/shells/urn:a/aas/submodels/Process/submodel", p.url), point(1, "Motor.Speed", 1.5))
	expect(t, "writes", p.writes(), "[PUT /shells/urn:a/aas/submodels/Process/submodel/submodelElements/Motor/Speed/value 1.5]")
}

func TestPlainPaths(t *testing.T) {
	const shell, submodel = "/aas_model/", "/aas_model/submodels/submodel_1/"
	const elements = `[{"idShort":"flow","value":0.5},{"idShort":"risk","modelType":"Property","valueType":"double"}]`
	for name, documents := range map[string]map[string]string{
		"inline":  {shell: `{"submodels":[{"idShort":"submodel_1"}]}`, submodel: `{"submodelElements":` + elements + `}`},
		"apart":   {shell: `{"idShort":"aas_model"}`, shell + "submodels": `["submodel_1"]`, submodel: `{"idShort":"submodel_1"}`, submodel + "submodelElements": elements},
		"by name": {shell: `{"submodels":{"submodel_1":{}}}`, submodel: `{"submodelElements":{"flow":0.5,"risk":null}}`},
	} {
		p := serveDocuments(t, documents)
		expect(t, name, poll(t, "url: %s%s", p.url, shell), "submodel_1.flow=0.5")
		drain(t, connect(t, "url: %s%s", p.url, submodel), point(1, "risk", 0.25))
		expect(t, name, p.writes(), "[PUT "+submodel+"risk 0.25]")
	}
}

func TestPagesThatOverlapAndNeverEnd(t *testing.T) {
	p := startPlant(t, func(w http.ResponseWriter, r *http.Request, _ string) bool {
		if r.URL.Query().Has("cursor") {
			return answer(w, http.StatusOK, `{"paging_metadata":{"cursor":"9"},"result":[{"id":"a"},{"id":"b"}]}`)
		}
		return answer(w, http.StatusOK, `{"paging_metadata":{"cursor":"1"},"result":[{"id":"a"}]}`)
	})
	expect(t, "shells", poll(t, "url: %s", p.url), "error: …choose from a, b")
}
