package expr

import (
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"gateway/internal/decode"
	"gateway/internal/event"
	"gateway/internal/health"
	"gateway/internal/spec"
)

var (
	eventBlock = regexp.MustCompile("```json\n(.*)")
	exampleRow = regexp.MustCompile("(?m)^\\| `(.*?)` \\| (?:`(.*?)`|missing) \\|")
)

func TestTheManualShowsEveryFunctionWithItsResult(t *testing.T) {
	page, err := os.ReadFile("../../docs/expressions.md")
	if err != nil {
		t.Fatal(err)
	}
	var e event.Event
	settings := decode.TableSettings{Types: spec.Map[string]{{Name: "force", Value: "list"}}}
	if err := decode.ReadTable(eventBlock.FindSubmatch(page)[1], settings, nil, health.Reporter{}, func(row *event.Event, _ int) error {
		e = row.Clone()
		e.Time, err = decode.ParseTime(row.Get(event.NewName("source_time")).Text(), nil)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	zone, _ := time.LoadLocation("Europe/Berlin")
	unshown := maps.Clone(functions)
	scope := Scope{Zone: zone, Call: func(name string, _ []Tree) (Eval, error) {
		delete(unshown, name)
		return nil, nil //nolint:nilnil // the call is an ordinary one
	}}
	for _, row := range exampleRow.FindAllStringSubmatch(string(page), -1) {
		for text := range strings.SplitSeq(row[1], "`, `") {
			program, err := Compile(text, scope)
			if err != nil {
				t.Fatal(err)
			}
			if got := program.Eval(&e); got.Missing() != (row[2] == "") || !got.Missing() && string(got.AppendJSON(nil)) != row[2] {
				t.Errorf("%s gives %s, not %s", text, got.AppendJSON(nil), row[2])
			}
		}
	}
	for name := range unshown {
		t.Errorf("%s() has no example", name)
	}
}
