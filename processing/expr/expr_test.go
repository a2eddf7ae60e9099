package expr

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gateway/internal/event"
)

func numbers(values ...float64) event.Value {
	items := make([]event.Value, len(values))
	for i, value := range values {
		items[i] = event.Float(value)
	}
	return event.List(items)
}

// sample is at 23:30 UTC on Sunday, which in Berlin is Monday.
func sample() *event.Event {
	e := &event.Event{Time: time.Date(2026, time.March, 1, 23, 30, 15, 0, time.UTC).UnixNano()}
	for name, value := range map[string]event.Value{
		"x": event.Float(4), "y": event.Float(-2.5), "ok": event.Bool(true), "name": event.Text("Press-7"), "line": event.Text("7"),
		"id": event.Int(9007199254740993), "count": event.Float(3), "max": event.Float(9), "range": event.Float(2), "filter": event.Float(1),
		"oven.temperature": event.Float(180), "Air temperature [K]": event.Float(298.1), "größe": event.Float(5), "null": event.Float(1),
		"by_minute.0": event.Float(1.5), "axes.1.position": event.Float(12), "grid.0.1": event.Float(8), "valve.01": event.Bool(true),
		"force": numbers(1, 2, 6), "travel": numbers(2, 2, 3), "holes": event.List([]event.Value{event.Float(1), {}, event.Float(3)}),
	} {
		e.Add(event.NewName(name), value)
	}
	return e
}

func expectAll(t *testing.T, scope Scope, cases ...string) {
	t.Helper()
	for _, c := range cases {
		text, want, _ := strings.Cut(c, " → ")
		program, err := Compile(text, scope)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := string(program.Eval(sample()).AppendJSON(nil)); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}

func TestArithmetic(t *testing.T) {
	expectAll(t, Scope{},
		"1 + 2 * 3 → 7", "7 / 2 → 3.5", "-2 ^ 2 → -4", "2 ** 3 ** 2 → 512", "-y → 2.5", "1e3 + 0x10 + 1_000 → 2016", "ok + ok → 2",
		"mod(7, 3) → 1", "mod(-1, 3) → 2", "5.5 % 2 → 1.5", "x / 0 → null", "mod(x, 0) → null", "sqrt(y) → null", "name * 2 → null",
		"round(2.5) → 3", "round(-2.5) → -3", "round(3.14159, 2) → 3.14", "round(1250, -2) → 1300", "round(1e300, 20) → 1e+300",
		"abs(y) → 2.5", "sign(y) → -1", "floor(y) → -3", "ceil(y) → -2", "trunc(y) → -2", "log(exp(2)) → 2", "log10(1000) > 2.999 → true", "cos(pi()) → -1",
		"min(x, y, 0) → -2.5", "max(x, 9) → 9", "clamp(x, 0, 3) → 3", "hypot(3, x) → 5", "pow(x, 0.5) → 2",
		"bit(5, 2) → true", "bit(5, 1) → false", "bit(y, 1) → null", "bitand(0xF0F, 0xFF) → 15", "bitor(1, 4) → 5", "bitxor(5, 1) → 4",
		"int(y) → -2", `int("12") → 12`, `float(" 1.5") → 1.5`, "float(name) → null")
}

func TestLargeIntegersStayExact(t *testing.T) {
	expectAll(t, Scope{},
		"id == 9007199254740993 → true", "id == 9007199254740992 → false", "id + 2 → 9007199254740995", "id - 9007199254740990 → 3",
		"mod(id, 10) → 3", "id * 2 → 18014398509481986", "id > 9007199254740992 → true", "max(id, 1) → 9007199254740993",
		"4294967296 + 1 → 4294967297", "0xFFFFFFFF → 4294967295", `"é" + string(4294967296) → "é4294967296"`, "bitand(id, 1) → 1")
}

func TestNames(t *testing.T) {
	expectAll(t, Scope{},
		"count + max + range + filter → 15", "max(max, count) → 9", "oven.temperature → 180", `oven["temperature"] → 180`, "größe → 5",
		`field("Air temperature [K]") → 298.1`, `field("null") → 1`, "oven?.temperature → 180",
		"by_minute.0 → 1.5", "by_minute[0] → 1.5", "axes.1.position → 12", "axes[1].position → 12", "grid.0.1 → 8", `"a.1" → "a.1"`, "valve.01 → true", "x*.5 → 2",
		"ok == True → true", "FALSE → false")
}

func TestMissingValues(t *testing.T) {
	expectAll(t, Scope{},
		"gone + 1 → null", "-gone → null", "abs(gone) → null", "max(gone, 1) → null", `name + gone → null`, "string(gone) → null",
		"gone > 1 → false", "gone <= 1 → false", "gone == 0 → false", "gone != 0 → false", "gone == gone → false",
		"gone in [1] → false", "gone not in [1] → false", "x not in gone → false", `gone contains "" → false`, `gone not matches "a" → false`,
		"!gone → null", "!(gone > 1) → true", "gone && false → false", "gone || ok → true", "gone && ok → null", "gone ? 1 : 2 → 2",
		"gone ?? 3 → 3", "coalesce(gone, nil, x) → 4", "missing(gone) → true", "missing(x) → false",
		"gone == nil → true", "x != null → true", "x > 9 ? x : nil → null")
	expectAll(t, Scope{KeepMissing: true}, "gone > 1 → null", "!(gone > 1) → null", "gone not in [1] → null", "x > 1 → true", "gone > 1 && x < 1 → false")
}

func TestComparisonsAndText(t *testing.T) {
	expectAll(t, Scope{},
		"1 < x < 5 → true", "1 < x < 3 → false", "ok == 1 → true", "not ok or x >= 4 and y < 0 → true", "name > 3 → false", `name < "Q" → true`,
		"line == 7 → true", `x == "4" → true`, "line in [6, 7] → true", "line != 7 → false", `x == "04" → false`, "x not in [1, y] → true",
		`name startsWith "Press" → true`, `name not endsWith "7" → false`, `name matches "-\\d$" → true`, `lower(name) + "!" → "press-7!"`,
		`replace(name, "-", " ") → "Press 7"`, `int(split(name, "-")[1]) → 7`, `len("größe") → 5`, `trim(" a ") → "a"`,
		`if ok { "on" } else { "off" } → "on"`)
}

func TestLists(t *testing.T) {
	expectAll(t, Scope{},
		"force * travel → [2,4,18]", "force - 1 → [0,1,5]", "-force → [-1,-2,-6]", "holes * 2 → [2,null,6]", "force + [1] → null", "force + gone → null",
		"round(force / 3, 1) → [0.3,0.7,2]", "sqrt([4, 9]) → [2,3]", "force[0] → 1", "force[-1] → 6", "force.1 → 2", "force[3] → null",
		"force[1:] → [2,6]", "force[:-1] → [1,2]", "force[5:2] → []", "x[0:1] → null", "len(force) → 3", "2 in force → true",
		"list_sum(force) → 9", "list_mean(holes) → 2", "list_min(force) → 1", "list_max(force) → 6", "list_mean([]) → null", "list_max(x) → null")
}

func TestTimes(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	expectAll(t, Scope{}, "hour() → 23", "weekday() → 7")
	expectAll(t, Scope{Zone: berlin},
		"hour(time) → 0", "weekday() → 1", "[year(), month(), day(), minute(), second()] → [2026,3,2,30,15]", "hour(x) → null",
		`time + 45 → "2026-03-01T23:31:00Z"`, `time - date("2026-03-02") → 1815`, "time + 1e12 → null", "float(time) → 1772407815",
		`time >= "2026-03-02" → true`, `"2026-03-02 00:31" > time → true`, `time == "2026-03-01T23:30:15Z" → true`, `line == "7" → true`,
		`date(1767225600000) → "2026-01-01T00:00:00Z"`, "date(name) → null")
}

func TestMistakesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"x = 1": "==", "x >": "ends too early", "x <> 1": "!=", "x AND y": "&&", "Air temperature > 3": `field("its name")`,
		"sqr(x)": `"sqrt"`, "avg(x)": `"mean"`, "mean(x)": "list_mean()", "max(x)": "is an aggregate", "mod(x)": "takes 2 arguments, not 1",
		"field(x)": "in quotes", "name matches x": "in quotes", `name matches "("`: "missing closing", "x in 1..3": "not possible",
		`contains(name, "a")`: "between their values", "if(ok, 1, 2)": "? this : that", "time - x > 5m": "seconds", `time > "06:00"`: "hour()",
		"{a: 1}": "not possible", "": "ends too early", strings.Repeat("(", maxLength+1): "at most",
	} {
		if _, err := Compile(text, Scope{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want an error with %s", text, err, want)
		}
	}
}

func TestNeedsAreWhatMustArriveTogether(t *testing.T) {
	for text, want := range map[string]string{
		"a * b > c && hour() > 6": "[[a b c]]", "a > 1 || b > 1": "[[a] [b]]", "(a ?? b) + c": "[[a] [b] [c]]", "a[0]": "[]", "a[-1]": "[[a]]",
	} {
		if program, err := Compile(text, Scope{}); err != nil || fmt.Sprint(program.Needs) != want {
			t.Errorf("%s needs %v (%v), want %s", text, program.Needs, err, want)
		}
	}
}

func TestTextCannotGrowWithoutEnd(t *testing.T) {
	for _, text := range []string{"s + s", `replace(s, "a", "aa")`} {
		program, _ := Compile(text, Scope{})
		e, slot := &event.Event{}, event.NewSlot("s")
		slot.Set(e, event.Text("a"))
		for range 21 {
			slot.Set(e, program.Eval(e))
		}
		if got := slot.Get(e); !got.Missing() {
			t.Errorf("%s has grown to %d bytes", text, len(got.Text()))
		}
	}
}

const typical = `oven.temperature > 150 && x * y < 0 && name != "Press-8" && line in [6, 7] && abs(y) < 3`

func TestEvaluationAllocatesNothing(t *testing.T) {
	program, _ := Compile(typical, Scope{})
	e := sample()
	if allocations := testing.AllocsPerRun(10, func() { program.Eval(e) }); allocations > 0 || !program.Eval(e).True() {
		t.Errorf("%v allocations, result %v", allocations, program.Eval(e))
	}
}

func BenchmarkCondition(b *testing.B) {
	program, _ := Compile(typical, Scope{})
	e := sample()
	for b.Loop() {
		program.Eval(e)
	}
}

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{typical, "force[1:-1] * round(x, y) ?? id % 3", `time - date("2026-01-01") > 0 ? split(name, "")[x] : axes.1.position`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if program, err := Compile(text, Scope{}); err == nil {
			if first, again := program.Eval(sample()), program.Eval(sample()); !event.Equal(first, again) {
				t.Errorf("%v, then %v", first, again)
			}
		}
	})
}
