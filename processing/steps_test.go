package processing_test

import (
	"fmt"
	"strings"
	"testing"

	"gateway/internal/flow/flowtest"
)

func TestChoosingEventsAndFields(t *testing.T) {
	runScripts(t, map[string]script{
		"filter": {steps: "filter: a < 5", lines: `
			0s a=1
			→ 0s a=1
			1s a=5
			2s b=1
			count 2 dropped: filtered`},
		"set": {steps: "set: {b: a * 2, a: b + 1, c: unknown + 1}", lines: `
			0s a=1 c=7
			→ 0s a=3 b=2
			1s a=[1,_,3]
			→ 1s a=[3,_,7] b=[2,_,6]`},
		"keep": {steps: "keep: [a, oven.*, curve]", lines: `
			0s ab=0 a=1 oven.t=2 ovens.t=3 curve.0=4 curve.1=5
			→ 0s a=1 oven.t=2 curve=[4,5]
			1s oven.t=2 b=1 a=3
			→ 1s oven.t=2 a=3`},
		"drop": {steps: "drop: [a, mixing.*, curve]", lines: `
			0s a=1 ab=2 mixing.x.y=3 curve.0=4
			→ 0s ab=2`},
		"rename": {steps: `rename: {a: b, b: a, c: d, ENERGY.*: "plug.*"}`, lines: `
			0s a=1 b=2 d=0 c=3 ENERGY.Power=4
			→ 0s b=1 a=2 d=3 plug.Power=4
			1s d=5
			→ 1s d=5`},
		"rename to one name": {steps: "rename: {temp: t, temperature: t}", lines: `
			0s temp=1 temperature=2
			→ 0s t=2`},
		"require": {steps: "require: {fields: [a, b]}", lines: `
			0s a=0 b=false
			→ 0s a=0 b=false
			1s a=1 c=1
			count 1 dropped: too few values`},
		"require of lists": {steps: "require: {fields: [a, b], each: 2, total: 5}", lines: `
			0s a=[1,2] b=[1,2,3]
			→ 0s a=[1,2] b=[1,2,3]
			1s a=[1,2] b=[1,2]
			2s a=[1,_] b=[1,2,3,4]`},
		"require of a stage": {steps: "require: {fields: [oven.*], each: 2}", lines: `
			0s oven.a=1 oven.b=1
			→ 0s oven.a=1 oven.b=1
			1s oven.a=1 b=1`},
		"truncate": {steps: `truncate: {from: "1970-01-01 01:00:01", until: 1970-01-01T00:00:02Z}`, settings: "timezone: Europe/Berlin", lines: `
			999ms
			1s
			→ 1s
			2s
			→ 2s
			2001ms
			count 2 dropped: outside the span`},
		"truncate each product": {steps: "truncate: {from: 1s, until: 2s, by: p}", lines: `
			10s p=a
			11s p=b
			11s p=a
			→ 11s p=a
			13s p=a
			13s p=b
			→ 13s p=b`},
		"truncate lists": {steps: "truncate: {points: 2, fields: [a, b]}", lines: `
			0s a=[1,2,3] b=[1] c=[1,2,3]
			→ 0s a=[1,2] b=[1] c=[1,2,3]`},
	})
}

func TestChangingValues(t *testing.T) {
	runScripts(t, map[string]script{
		"outliers": {steps: "outliers: {a: {min: 0, max: 10}, oven.*: {max: 5}}", lines: `
			0s a=0 oven.t=5 b=99
			→ 0s a=0 oven.t=5 b=99
			1s a=-1 oven.t=6 b=99
			→ 1s b=99
			2s a=[11,10,_,-1]
			→ 2s a=[10,_]
			count 4 set aside: outlier`},
		"scale": {steps: "scale: {a: {min: 10, max: 20}, b: {mean: 5, stddev: 2}}", lines: `
			0s a=25 b=[1,_,6]
			→ 0s a=1.5 b=[-2,_,0.5]
			1s a=high b=5
			→ 1s b=0
			count 1 set aside: not a number`},
		"scale all": {steps: "fill: {last: [a], by: m}\n" + `scale: {"*": {min: 0, max: 2}}`, lines: `
			0s m=7 a=1 s=on
			→ 0s m=7 a=0.5 s=on`},
		"fill with constants": {steps: "fill: {values: {a: 0.5, s: idle}}", lines: `
			0s a=0
			→ 0s a=0 s=idle
			1s a=[_,2] s=run
			→ 1s a=[0.5,2] s=run`},
		"fill with the last": {steps: "fill: {last: [a], values: {a: -1}, by: m}", lines: `
			0s m=x
			→ 0s m=x a=-1
			1s m=x a=3
			→ 1s m=x a=3
			2s m=y
			→ 2s m=y a=-1
			3s m=x
			→ 3s m=x a=3`},
		"fill with the mean": {steps: "fill: {mean: [a]}", lines: `
			0s
			→ 0s
			1s a=1
			→ 1s a=1
			2s
			→ 2s a=1
			3s a=4
			→ 3s a=4
			4s
			→ 4s a=2.5`},
		"fill lists": {steps: "fill: {last: [a], mean: [b]}", lines: `
			0s a=[_,1,_,_] b=[_,1,4]
			→ 0s a=[_,1,1,1] b=[2.5,1,4]`},
		"the last value ages": {steps: "fill: {last: [a], max_age: 10s}", lines: `
			0s a=1
			→ 0s a=1
			wait 10s
			1s
			→ 1s a=1
			wait 1s
			2s
			→ 2s`},
		"the last value ages in a replay": {steps: `fill: {last: ["*"], max_age: 10s}`, replay: true, lines: `
			0s a=1
			→ 0s a=1
			10s b=2
			→ 10s b=2 a=1
			11s
			→ 11s b=2`},
	})
}

func TestDeltaAndDeadband(t *testing.T) {
	runScripts(t, map[string]script{
		"delta": {steps: "delta: {field: n, rollover: 1000, by: m}", lines: `
			0s m=a n=100
			→ 0s m=a n=100
			1s m=b n=950
			→ 1s m=b n=950
			2s m=a
			→ 2s m=a
			3s m=a n=899
			→ 3s m=a n=899 delta=799
			4s m=a n=5
			→ 4s m=a n=5 delta=5
			5s m=b n=5
			→ 5s m=b n=5 delta=55`},
		"delta of a large counter": {steps: "delta: {field: n}\nkeep: [delta]", lines: `
			0s n=9007199254740993
			→ 0s
			1s n=9007199254740994
			→ 1s delta=1`},
		"an overtaken reading is no reset": {steps: "delta: {field: n}", lines: `
			2s n=120
			→ 2s n=120
			1s n=110
			→ 1s n=110
			3s n=130
			→ 3s n=130 delta=10
			count 1 set aside: late`},
		"delta goes on after a wild time": {steps: "delta: {field: n}", lines: `
			9000h n=1
			→ 9000h0m0s n=1
			1s n=3
			→ 1s n=3 delta=2`},
		"deadband": {steps: "deadband: {fields: {a: 0.1, b: 10%}, heartbeat: 1m}", lines: `
			0s a=20.2 b=100
			→ 0s a=20.2 b=100
			1s a=20.3 b=110 c=1
			2s a=20.31
			→ 2s a=20.31
			3s b=89
			→ 3s b=89
			62s a=20.3
			63s a=20.3
			→ 1m3s a=20.3
			count 2 dropped: within the deadband`},
		"any change": {steps: "deadband: {by: m}", lines: `
			0s m=a s=on
			→ 0s m=a s=on
			1s m=b s=on
			→ 1s m=b s=on
			2s m=a s=on
			3s m=a s=on new=0
			→ 3s m=a s=on new=0`},
		"a quiet key gives way": {steps: "delta: {field: n, by: p}\nkeep: [delta]", settings: "limits: {keys: 2}", replay: true, lines: `
			0s p=a n=1
			→ 0s
			1s p=b n=1
			→ 1s
			2s p=c n=1
			count 1 rejected: too many keys
			9m p=a n=2
			→ 9m0s delta=1
			11m p=c n=1
			→ 11m0s
			11m p=a n=4
			→ 11m0s delta=2`},
	})
}

func TestLookup(t *testing.T) {
	runScripts(t, map[string]script{
		"table": {steps: "lookup: {file: table.csv, by: id}", table: "\uFEFFMachines\r\n\r\nID;zip;limit\r\n7;01067;1,5\r\n007;10115;n/a\r\n1.10;;3\r\n", lines: `
			0s id=7
			→ 0s id=7 zip=01067 limit=1.5
			1s id='007' zip=own
			→ 1s id=007 zip=own
			2s id=1.1
			→ 2s id=1.1 limit=3
			3s id=8
			→ 3s id=8
			4s
			→ 4s`},
		"two keys and a prefix": {steps: "lookup: {file: table.csv, by: [a, b], as: t}", table: "a,b,v\nx,yz,1\nxy,z,2\n", lines: `
			0s a=xy b=z
			→ 0s a=xy b=z t.v=2`},
		"saved on a Mac": {steps: "lookup: {file: table.csv, by: m}", table: "m,v\nTu\u0308r,1\n", lines: `
			0s m=Tür
			→ 0s m=Tür v=1`},
		"letter case": {steps: "lookup: {file: table.csv, by: m}", table: "m,v\nPress,1\n", lines: `
			0s m=press
			→ 0s m=press
			warning line 2 of table.csv would match`},
		"a word among numbers": {steps: "lookup: {file: table.csv, by: m}", table: "m,v\na,1\nb,2\nc,about 3\n", lines: `warning v holds numbers, but also the text "about 3"`},
		"stream": {steps: "lookup: {from: other, by: m, max_age: 1m}", lines: `
			0s m=a
			→ 0s m=a
			other 9s m=a flow=1
			other 5s m=a flow=2
			other 5s m=b flow=3
			1s m=a
			→ 1s m=a flow=2
			down other
			2s m=a
			→ 2s m=a
			up other
			3s m=b
			→ 3s m=b flow=3
			wait 61s
			4s m=b
			→ 4s m=b`},
		"a replay looks back": {steps: "lookup: {from: other}", replay: true, lines: `
			other 1s flow=1
			other 3s flow=3
			0s
			→ 0s
			2s
			→ 2s flow=1
			3s
			→ 3s flow=3`},
		"too many keys on the side": {steps: "lookup: {from: other, by: m}", settings: "limits: {keys: 1}", lines: `
			other 0s m=a v=1
			other 0s m=b v=2
			count 1 set aside: too many keys`},
		"the other stream lacks the key": {steps: "lookup: {from: other, by: machine}", lines: `
			other 0s Machine=a v=1
			wait 10s
			warning did you mean "Machine"?`},
	})
}

func TestMistakes(t *testing.T) {
	for want, s := range map[string]script{
		"needs values, last or mean":   {steps: "fill: {by: m}"},
		"in both last and mean":        {steps: "fill: {last: [a], mean: [a]}"},
		"above its max":                {steps: "outliers: {a: {min: 2, max: 1}}"},
		"stddev must be above zero":    {steps: "scale: {a: {mean: 1, stddev: 0}}"},
		"either min and max":           {steps: "scale: {a: {min: 1, stddev: 2}}"},
		"cannot be called":             {steps: "set: {time: 1}"},
		"cannot be dropped":            {steps: "drop: [time]"},
		"one * in both names":          {steps: `rename: {a.*: b}`},
		"until lies before from":       {steps: "truncate: {from: 2026-02-01, until: 2026-01-01}"},
		"both be times":                {steps: "truncate: {from: 1s, until: 2026-01-01}"},
		"either every or points":       {steps: "resample: {every: 1s, points: 2}"},
		"is no band":                   {steps: "deadband: {fields: {a: -1}}"},
		"either a file or from":        {steps: "lookup: {by: m}"},
		"lines 2 and 4 have the same":  {steps: "lookup: {file: table.csv, by: m}", table: "m,v\na,1\nb,2\na,3\n"},
		`did you mean "machine"?`:      {steps: "lookup: {file: table.csv, by: machin}", table: "machine,v\na,1\n"},
		"line 3: the row has 3 cells":  {steps: "lookup: {file: table.csv, by: m}", table: "m,v\na,1\nb,2,5\nc,3\n"},
		"set `encoding: windows-1252`": {steps: "lookup: {file: table.csv, by: m}", table: "m,v\nS\xfcd,1\n"},
	} {
		if _, err := flowtest.Try(s.configure(t)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", s.steps, err, want)
		}
	}
}
