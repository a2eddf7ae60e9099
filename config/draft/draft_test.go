package draft

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gateway/internal/spec"
)

const plant = `# Press 7
name: press-7   # the box

sources:
  # the line's broker
  line:
    type: mqtt
    url: tcp://broker:1883   # ask IT
    password: ${LINE_PASSWORD}
    topics:
    - plant/{machine}/telemetry

pipelines:
  hot:
    from: line
    steps:
      # only running machines
      - filter: running
      - trend: {when: t > 30, events: 10}  # tuned in May
      - fill:
          values: {code: "5"}  # text
          by: machine
`

func edit(t testing.TB, text, edits string) string {
	t.Helper()
	var parsed []Edit
	if err := json.Unmarshal([]byte(edits), &parsed); err != nil {
		t.Fatal(err)
	}
	edited, err := Apply(text, parsed)
	if err != nil {
		t.Fatal(edits, err)
	}
	return edited
}

func TestEditTouchesOnlyWhatDiffers(t *testing.T) {
	steps := func(items string) string {
		return `[{"path": ["pipelines", "hot", "steps"], "value": [` + items + `]}]`
	}
	const filter, trend, fill = `{"filter": "running"}`, `{"trend": {"when": "t > 30", "events": 10}}`, `{"fill": {"values": {"code": "5"}, "by": ["machine"]}}`
	for name, c := range map[string]struct {
		edits    string
		replaced []string
	}{
		"a whole source": {`[{"path": ["sources", "line"], "value": {"type": "mqtt", "url": "tcp://other:1883", "password": "${LINE_PASSWORD}",
			"topics": ["plant/{machine}/telemetry", "#"], "time": "ts"}}]`,
			[]string{"broker:1883 ", "other:1883  ", "telemetry\n", "telemetry\n    - \"#\"\n    time: ts\n"}},
		"a step in braces": {steps(filter + `,{"trend": {"when": "mod(t, 2) > 0", "events": 10}},` + fill),
			[]string{"t > 30, events: 10}  #", `"mod(t, 2) > 0", events: 10} #`}},
		"quotes that matter": {steps(filter + "," + trend + `,{"fill": {"values": {"code": "5", "n": 5}, "by": "machine"}}`),
			[]string{`"5"}  #`, `"5", n: 5} #`}},
		"moved steps": {steps(trend + "," + filter + "," + fill), []string{
			"      # only running machines\n      - filter: running\n", "", "      - fill:", "      # only running machines\n      - filter: running\n      - fill:"}},
		"a renamed source": {`[{"path": ["sources", "line"], "rename": "belt"}, {"path": ["pipelines", "hot", "from"], "value": "belt"}]`,
			[]string{"  line:", "  belt:", "from: line", "from: belt"}},
		"a removed source": {`[{"path": ["sources", "line"], "value": null}]`, []string{plant[strings.Index(plant, "sources:"):strings.Index(plant, "\n\npipelines")], "sources: {}"}},
		"a new section": {`[{"path": ["sinks", "out"], "value": {"type": "mqtt", "tls": {"insecure": true}}}, {"path": ["timezone"], "value": "UTC"}]`,
			[]string{"by: machine\n", "by: machine\n\nsinks:\n  out:\n    type: mqtt\n    tls: {insecure: true}\n", "box\n", "box\ntimezone: UTC\n"}},
	} {
		if got, want := edit(t, plant, c.edits), strings.NewReplacer(c.replaced...).Replace(plant); got != want {
			t.Errorf("%s gives\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestEditLeavesAnchorsSound(t *testing.T) {
	const text = "sinks:\n  a: &common\n    type: mqtt\n    url: one\n  b:\n    <<: *common\n    topic: t\n"
	if got := edit(t, text, `[{"path": ["sinks", "b", "url"], "value": "two"}]`); got != text+"    url: two\n" {
		t.Errorf("an inherited setting gives\n%s", got)
	}
	if got, err := Apply(text, []Edit{{Path: []string{"sinks", "a", "url"}, Value: Value{scalar("two")}}}); err == nil {
		t.Errorf("the edit of one sink changed another:\n%s", got)
	}
}

func TestAnyTextStaysText(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom(strings.Split("a|ü|1| |:|#|,|{|}|[|]|\"|'|\\|\n|\t|-|!|*|&|?|>|%|@|${X}|null|~|<<", "|")), 1, 6)
	for seed := range 1500 {
		text := quote(strings.Join(pieces.Example(seed), ""))
		edit(t, plant, `[{"path": ["pipelines", "new"], "value": {"from": `+text+`, "steps": [{"set": {`+text+`: `+text+`}}, {"keep": [`+text+`, "b"]}]}}]`)
	}
}

func TestEveryCaseCanBeRebuiltAndEdited(t *testing.T) {
	paths, _ := filepath.Glob("../../test/cases/*/gateway.yaml")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		if _, err := Merge("", "", string(text)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		for below, node := range walk(parse(string(text))) {
			if node.Shape != spec.Scalar {
				continue
			}
			node.Written += "x"
			root := parse(string(text))
			for p, n := range walk(root) {
				if pathID(p) == pathID(below) {
					n.Written = node.Written
				}
			}
			if _, err := Apply(string(text), []Edit{{Path: below[:1], Value: Value{child(root, below[0])}}}); err != nil {
				t.Errorf("%s, %v: %v", path, below, err)
			}
		}
	}
}

func TestMerge(t *testing.T) {
	mine, theirs := strings.Replace(plant, "running\n", "ready # mine\n", 1), strings.Replace(plant, "press-7", "press-8", 1)
	if got, err := Merge(plant, mine, theirs); err != nil || got != strings.Replace(mine, "press-7", "press-8", 1) {
		t.Errorf("%v\n%s", err, got)
	}
	if _, err := Merge(plant, mine, strings.Replace(plant, "30", "40", 1)); err == nil || !strings.Contains(err.Error(), "pipelines.hot") {
		t.Errorf("a clash gives %v", err)
	}
}

var secrets = NewSecrets([]spec.Field{spec.Form(reflect.TypeFor[struct {
	URL      string                `setting:"url"`
	Username string                `setting:"username"`
	Password spec.Secret           `setting:"password"`
	Token    spec.Secret           `setting:"token"`
	Headers  spec.Map[spec.Secret] `setting:"headers"`
	Fields   spec.Map[string]      `setting:"fields"`
}]())})

const stored = `sinks:
  a:
    url: http://one
    password: hunter1   # ask Ü
    # password: hunter2
    fields: {token: Visible}
    headers:
      Host: hunter9
      X-Key: "hunter3 \" #"
  ü: {url: "http://me:hunter4@two", username: ü, token: hunter5, password: "${X:-hunter6}"}
  c:
    url: http://three
    token: ${TOKEN}
    password: &shared hunter7
  d: {url: http://four, password: *shared, pasword: hunter8}
`

func TestSecretsAreHiddenAndRestored(t *testing.T) {
	hidden := secrets.Hide(stored, spec.Mask)
	if strings.Contains(hidden, "hunter") || !strings.Contains(hidden, "Visible") || !strings.Contains(hidden, "${TOKEN}") {
		t.Fatal(hidden)
	}
	restored, mistakes := secrets.Restore(hidden, Stored{Texts: []string{stored}})
	if mistakes != nil || !equal(parse(restored), parse(stored)) || !strings.Contains(restored, "# password: hunter2") || !strings.Contains(restored, "# ask Ü") {
		t.Errorf("%v\n%s", mistakes, restored)
	}
	if renamed, mistakes := secrets.Restore(strings.Replace(hidden, "  a:", "  z:", 1), Stored{Texts: []string{stored}}); mistakes != nil || !strings.Contains(renamed, "hunter1") {
		t.Errorf("a renamed sink: %v", mistakes)
	}
}

func TestSecretsStayHiddenInOddFiles(t *testing.T) {
	for _, text := range []string{
		strings.ReplaceAll(stored, " &shared", "") + "  e: [",
		"sinks:\n  a:\n    token: |\n      hunter1\n      hunter2\n    url: x\n",
		"sinks:\n  a:\n    token: hunter1\n      hunter2\n",
		"sinks:\n  a:\n    token:\n      hunter1\n",
		"sinks:\n  a:\n    token: !!str hunter1  \n",
		"sinks:\n  a:\n    token: !hunter1\n",
		"sinks:\n  a:\n    token: *hunter1\n",
		"sinks:\n  a:\n    token: &hunter1\n",
		"sinks:\n  a:\n    url: x\n    token hunter1\n",
		"sinks:\n  a: {token:hunter1}\n",
		"sinks:\n  a:\n  token: hunter1\n",
		"sinks:\n  a:\n\ttoken: hunter1\n",
		"sinks:\n  a:\n    url: http://me:hun@hunter1@host\n",
		"sinks:\n  a: {}\n---\nsinks:\n  a:\n    token: hunter1\n",
	} {
		if hidden := secrets.Hide(text, spec.Mask); strings.Contains(hidden, "hunter") {
			t.Errorf("%s\nis shown as\n%s", text, hidden)
		}
	}
}

func TestSecretsGoToNoOtherAddress(t *testing.T) {
	hidden := secrets.Hide(stored, spec.Mask)
	for _, swap := range [][2]string{
		{"http://one", "http://evil"}, {"@two", "@evil"}, {"http://three", "http://evil"}, {"http://four", "http://evil"},
		{"url: http://one", "url: http://one\n    tls: {insecure: true}"}, {"Visible", `"${TOKEN:-x}"`}, {"  d: {", "  d: {username: *shared, "},
		{"  d: {", "  d: {fields: {*shared : x}, "}, {"token: Visible", `"${TOKEN}": x`}, {"Visible", `"\x24\uE000TOKEN:-{\uE001"`}, {"Visible", "${HOME}"},
		{"url: http://three", "url: http://three\n    security: none"}, {`Host: "***"`, "Host: evil"}, {"token: ${TOKEN}", "token: ${TOKEN}\n    headers: {Host: evil}"},
		{"me:***@two", "me:80#@two"}, {"token: ${TOKEN}", "token: ${UNUSED}"},
	} {
		if restored, mistakes := secrets.Restore(strings.Replace(hidden, swap[0], swap[1], 1), Stored{Texts: []string{stored}}); mistakes == nil || strings.Contains(restored, "hunter") {
			t.Errorf("%s was accepted", swap[1])
		}
	}
}

func TestASecretInACommentStaysInOne(t *testing.T) {
	text := "pipelines:\n p:\n  from: |\n    # password: \"***\"\n"
	if restored, mistakes := secrets.Restore(text, Stored{Texts: []string{stored}}); restored != text || mistakes != nil {
		t.Errorf("%v\n%s", mistakes, restored)
	}
}

func TestOnlyVariablesWithoutSecretsMayMove(t *testing.T) {
	values := map[string]string{"PLAIN": "http://one", "LOGIN": "http://me:hunter@two", "K": "hunter"}
	box := Stored{
		Texts:   []string{`sinks: {a: {url: "${PLAIN}"}, b: {url: "${LOGIN}"}, c: {url: "http://three?k=${K}"}}`},
		Resolve: func(name string) (string, error) { return values[name], nil }, Public: []string{"LINE"},
	}
	if _, mistakes := secrets.Restore(box.Texts[0], box); mistakes != nil {
		t.Error(mistakes)
	}
	for name, mayMove := range map[string]bool{"PLAIN": true, "LINE": true, "LOGIN": false, "K": false, "OTHER": false, "file:x": false} {
		if _, mistakes := secrets.Restore("name: ${"+name+"}", box); (mistakes == nil) != mayMove {
			t.Errorf("%s: %v", name, mistakes)
		}
	}
}
