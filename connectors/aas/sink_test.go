package aas

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"gateway/aas"
	"gateway/connectors"
	"gateway/connectors/connectortest"
)

const condition = "url: %s/submodels/urn:m1:condition\n"

var drain = connectortest.Drain

func risks(count int) (outputs []connectors.Output) {
	for i := range count {
		outputs = append(outputs, point(1, "risk", float64(i+1)))
	}
	return outputs
}

func TestEveryEventIsWrittenWhileTheServerKeepsUp(t *testing.T) {
	p := startPlant(t, nil)
	account := drain(t, connect(t, condition+"fields: {risk: FailureRisk, n: Motor.Starts, time: Updated}", p.url),
		point(0, "risk", 0.5, "other", 1.0), point(1e9, "risk", "high", "n", 2.0))
	expect(t, "account", account, "[set aside in 1: wrong type]")
	expect(t, "writes", strings.Join(p.writes(), "\n"), `PATCH FailureRisk/$value "0.5"
PATCH Updated/$value "1970-01-01T00:00:00Z"
PATCH Motor.Starts/$value "2"
PATCH Updated/$value "1970-01-01T00:00:01Z"`)
}

func TestFieldsFindElementsOfTheirName(t *testing.T) {
	p := startPlant(t, nil)
	sink := connect(t, "url: %s/shells/m1", p.url)
	_, err := sink.Write(t.Context(), []connectors.Output{point(1, "#machine", "m1", "FailureRsk", 1.0)})
	expect(t, "no match", err, `no element is named like a field…did you mean "Condition.FailureRisk"?`)
	account := drain(t, sink, point(1, "hot", true, "Motor.State", "run", "x", 1.0), point(1, "x", 1.0), point(1, "starts", 1.5))
	expect(t, "account", account, "[rejected 2: wrong type dropped 1: nothing to write]")
	expect(t, "writes", p.writes(), `[PATCH Hot/$value "true" PATCH Motor.State/$value "run"]`)
}

func TestWhenBehindOnlyTheNewestValuesAreWritten(t *testing.T) {
	for history, want := range map[bool]string{false: "[dropped 49: superseded] 2", true: "[] 51"} {
		p := startPlant(t, nil)
		s := connect(t, condition+"fields: {risk: FailureRisk, hot: Hot}\nhistory: %t", p.url, history)
		s.(*sink).pace = time.Second
		account := drain(t, s, append([]connectors.Output{point(1, "hot", true)}, risks(50)...)...)
		expect(t, "account and writes", fmt.Sprint(account, len(p.writes())), want)
		expect(t, "values", fmt.Sprint(p.Get("Condition", "FailureRisk"), p.Get("Condition", "Hot")), "50 true")
	}
}

func TestAMistypedElementKeepsItsData(t *testing.T) {
	for history, want := range map[bool]string{false: "1 0.9", true: "0 0.1"} {
		p := startPlant(t, nil)
		env, board := connectortest.Watched()
		sink := connectortest.Sink(t, Sink, env, condition+"fields: {risk: FailureRisk, hot: Hott}\nhistory: %t", p.url, history)
		expect(t, "warnings", board.Warnings(), `…did you mean "Hot"?…`)
		outcome, err := sink.Write(t.Context(), []connectors.Output{point(1, "risk", 0.1, "hot", false), point(2, "risk", 0.9, "hot", true)})
		expect(t, "error", err, `the twin has no element "Hott"; did you mean "Hot"?`)
		expect(t, "done, and the other element", fmt.Sprint(outcome.Done, p.Get("Condition", "FailureRisk")), want)
		expect(t, "requests for it", p.count("Hott"), "0")
	}
}

func TestAMistypedFieldIsNamed(t *testing.T) {
	env, board := connectortest.Watched()
	drain(t, connectortest.Sink(t, Sink, env, condition+"fields: {riks: FailureRisk}", startPlant(t, nil).url), risks(1)...)
	expect(t, "warnings", board.Warnings(), `…no event has had the field "riks"; did you mean "risk"?…`)
}

func TestKeysAreRouted(t *testing.T) {
	for _, address := range []string{"/shells/{machine}/submodels/Condition", "/submodels/urn:{machine}:condition", "\nsubmodel: 'urn:{machine}:condition'"} {
		p := startPlant(t, nil)
		sink := connect(t, "url: %s%s\nfields: {risk: FailureRisk}", p.url, address)
		outcome, err := sink.Write(t.Context(), []connectors.Output{point(1, "machine", "m9", "risk", 9.0)})
		expect(t, "before any twin is found", fmt.Sprint(outcome.Done, err), "0 the server has no …m9…")
		account := drain(t, sink, point(1, "machine", "m9", "risk", 9.0), point(1, "machine", "m2", "risk", 2.0),
			point(1, "risk", 3.0), point(1, "machine", "m1", "risk", 1.0), point(1, "machine", "m1?x=/../m2", "risk", 4.0))
		expect(t, "account", account, "[rejected 0: unknown twin rejected 2: no key rejected 4: unknown twin]")
		expect(t, "values", fmt.Sprint(p.Get("urn:m1:condition", "FailureRisk"), p.Get("urn:m2:condition", "FailureRisk")), "1 2")
	}
}

func TestDataIsKeptWhileTheServerFails(t *testing.T) {
	for _, status := range []int{400, 401, 403, 404, 429, 500, 503} {
		p := startPlant(t, func(w http.ResponseWriter, r *http.Request, _ string) bool {
			return r.Method != http.MethodGet && answer(w, status, "")
		})
		sink := connect(t, condition+"fields: {risk: FailureRisk}", p.url)
		for range 2 * suspectAfter {
			if outcome, err := sink.Write(t.Context(), risks(3)); outcome.Done != 0 || err == nil {
				t.Fatalf("status %d: %+v, %v", status, outcome, err)
			}
		}
	}
}

func TestAValueThatTheServerNeverTakesBlocksNothing(t *testing.T) {
	for _, status := range []int{400, 500} {
		p := startPlant(t, func(w http.ResponseWriter, _ *http.Request, body string) bool {
			return body == `"2"` && answer(w, status, "")
		})
		result := settle(t, connect(t, condition+"fields: {risk: FailureRisk}", p.url), risks(3)...)
		expect(t, fmt.Sprint(status), fmt.Sprint(result, ": ", p.Get("Condition", "FailureRisk")), "0 kept, 1 rejected: 3")
	}
}

// settle writes again and again, as the engine does, and returns how many events are kept and how many rejected.
func settle(t *testing.T, sink connectors.Sink, outputs ...connectors.Output) string {
	rejected := 0
	for range 2 * suspectAfter {
		if len(outputs) > 0 {
			outcome, _ := sink.Write(t.Context(), outputs)
			outputs, rejected = outputs[outcome.Done:], rejected+len(outcome.Rejected)
		}
	}
	return fmt.Sprintf("%d kept, %d rejected", len(outputs), rejected)
}

const byMachine = "url: %s/shells/{machine}\n"

func TestOneTwinThatTakesNothingHoldsUpNoOther(t *testing.T) {
	for _, status := range []int{400, 403, 500} {
		p := startPlant(t, func(w http.ResponseWriter, r *http.Request, _ string) bool {
			return r.Method != http.MethodGet && strings.Contains(r.URL.Path, aas.EncodeID("urn:m1:condition")) && answer(w, status, "")
		})
		result := settle(t, connect(t, byMachine, p.url), point(1, "machine", "m1", "FailureRisk", 1.0), point(1, "machine", "m2", "FailureRisk", 2.0))
		expect(t, fmt.Sprint(status), fmt.Sprint(result, ": ", p.Get("urn:m2:condition", "FailureRisk")), "2 kept, 0 rejected: 2")
	}
}

func TestABadFirstValueForAnUnsetElementBlocksNothing(t *testing.T) {
	for _, status := range []int{400, 500} {
		p := startPlant(t, func(w http.ResponseWriter, _ *http.Request, body string) bool {
			return strings.Contains(body, "true") && answer(w, status, "")
		})
		result := settle(t, connect(t, condition, p.url), point(1, "Hot", true), point(2, "Hot", false))
		expect(t, fmt.Sprint(status), fmt.Sprint(result, ": ", p.Get("Condition", "Hot")), "0 kept, 0 rejected: false")
	}
}

func TestAProxyThatAnswers404CostsNoData(t *testing.T) {
	for _, away := range []string{"/", "/submodels"} {
		for _, settings := range []string{byMachine, byMachine + "fields: {FailureRisk: Condition.FailureRisk}"} {
			absent := false
			p := startPlant(t, func(w http.ResponseWriter, r *http.Request, _ string) bool {
				return absent && strings.Contains(r.URL.Path, away) && answer(w, http.StatusNotFound, "")
			})
			sink := connect(t, settings, p.url)
			drain(t, sink, point(1, "machine", "m1", "FailureRisk", 1.0))
			absent = true
			expect(t, away+" of "+settings, settle(t, sink, point(1, "machine", "m2", "FailureRisk", 2.0)), "1 kept, 0 rejected")
		}
	}
}

func TestOneTwinThatCannotBeOpenedHoldsUpNoOther(t *testing.T) {
	for status, want := range map[int]string{403: "2 kept, 0 rejected: 2", 500: "2 kept, 0 rejected: 2", 414: "0 kept, 1 rejected: 2"} {
		p := startPlant(t, func(w http.ResponseWriter, r *http.Request, _ string) bool {
			return strings.Contains(r.RequestURI, "odd") && answer(w, status, "")
		})
		result := settle(t, connect(t, byMachine, p.url), point(1, "machine", "odd", "FailureRisk", 1.0), point(1, "machine", "m2", "FailureRisk", 2.0))
		expect(t, fmt.Sprint(status), fmt.Sprint(result, ": ", p.Get("urn:m2:condition", "FailureRisk")), want)
	}
}

func TestARareValueWaitsForItsTwin(t *testing.T) {
	for _, settings := range []string{byMachine, byMachine + "fields: {Hot: Condition.Hot, FailureRisk: Condition.FailureRisk}"} {
		result := settle(t, connect(t, settings, startPlant(t, nil).url), point(1, "machine", "m9", "FailureRisk", 1.0),
			point(2, "machine", "m9", "Hot", true), point(3, "machine", "m9", "FailureRisk", 3.0))
		expect(t, settings, result, "2 kept, 0 rejected")
	}
}
