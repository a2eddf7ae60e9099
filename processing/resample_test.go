package processing_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"gateway/internal/event"
	"gateway/internal/flow/flowtest"
)

func TestResample(t *testing.T) {
	runScripts(t, map[string]script{
		"linear": {steps: "resample: {every: 2s}", lines: `
			1s a=10 s=off
			5s a=30 s=on
			→ 2s a=15 s=off
			→ 4s a=25 s=off
			6s a=0
			→ 6s a=0 s=on`},
		"previous": {steps: "resample: {every: 2s, method: previous, fields: [a], by: m}", lines: `
			1s m=x a=1 b=1
			2s m=y a=7
			→ 2s m=y a=7
			3s m=x b=2
			5s m=x a=2
			→ 2s m=x a=1
			→ 4s m=x a=1
			count 1 dropped: nothing to resample`},
		"a slow field is waited for": {steps: "resample: {every: 1s}", lines: `
			0s a=0 b=0
			→ 0s a=0 b=0
			1s a=1
			2s b=4
			→ 1s a=1 b=2
			end
			→ 2s b=4`},
		"but not for ever": {steps: "resample: {every: 1s}", lines: `
			0s a=0 b=0
			→ 0s a=0 b=0
			1s a=1
			wait 11s
			→ 1s a=1`},
		"a long gap is not bridged": {steps: "resample: {every: 1s, max_gap: 2s}", lines: `
			0s a=0
			→ 0s a=0
			10s a=1
			11s a=2
			→ 10s a=1
			→ 11s a=2`},
		"a wild time costs only itself": {steps: "resample: {every: 1s}", lines: `
			0s a=0
			→ 0s a=0
			9000h a=99
			2s a=2
			→ 1s a=1
			→ 2s a=2
			1s a=5
			count 1 rejected: wild time
			count 1 rejected: late`},
		"a key that gives way is flushed": {steps: "resample: {every: 1s, by: p}", settings: "limits: {keys: 1}", replay: true, lines: `
			0s p=x a=0 b=0
			→ 0s p=x a=0 b=0
			1s p=x a=1
			11m p=y a=5
			→ 1s p=x a=1
			→ 11m0s p=y a=5`},
		"a window waits for the points": {steps: "resample: {every: 1s, by: m}\nwindow: {size: 20s, select: {n: count()}}", replay: true, lines: `
			0s m=x a=0
			0s m=y a=0
			30s m=x a=0
			31s m=y a=0
			→ 20s n=40
			end
			→ 40s n=23`},
		"a live window waits for a slow sensor": {steps: "resample: {every: 1s}\nwindow: {size: 20s, select: {n: count()}}", lines: `
			0s a=0
			wait 45s
			45s a=0
			→ 20s n=20
			→ 40s n=20
			wait 45s
			90s a=0
			→ 1m0s n=20
			→ 1m20s n=20
			wait 10m
			→ 1m40s n=11`},
		"a wild first time spoils no later window": {steps: "resample: {every: 1s}\nwindow: {size: 20s, select: {n: count()}}", lines: `
			9000h a=0
			0s a=0
			10s a=0
			→ 9000h0m20s n=1
			20s a=0
			→ 20s n=20`},
		"a wild time after a pause costs a window nothing": {steps: "resample: {every: 1s}\nwindow: {size: 20s, select: {n: count()}}", lines: `
			0s a=0
			10s a=0
			9000h a=0
			wait 10s
			20s a=0
			→ 20s n=20`},
		"points": {steps: "resample: {points: 5}", lines: `
			0s a=[0,10,0] b=[1,2,3,4,5,6,7,8,9] c=[3] d=1
			→ 0s a=[0,5,10,5,0] b=[1,3,5,7,9] c=[3,3,3,3,3] d=1`},
		"points by the previous": {steps: "resample: {points: 4, method: previous, fields: [a]}", lines: `
			0s a.0=1 a.1=2
			→ 0s a=[1,1,1,2]`},
	})
}

type reading struct {
	at    time.Duration
	value float64
}

// interpolate is the batch calculation for one field of one key.
func interpolate(readings []reading, every, maxGap time.Duration) map[time.Duration]float64 {
	points := map[time.Duration]float64{}
	for i, r := range readings {
		if r.at%every == 0 {
			points[r.at] = r.value
		}
		if i == 0 || r.at-readings[i-1].at > maxGap {
			continue
		}
		before := readings[i-1]
		for at := before.at.Truncate(every) + every; at < r.at; at += every {
			points[at] = before.value + (r.value-before.value)*float64(at-before.at)/float64(r.at-before.at)
		}
	}
	return points
}

func TestResampleEqualsABatchCalculation(t *testing.T) {
	const every, maxGap = time.Second, 6 * time.Second
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		h := flowtest.New(t, flowtest.Pipeline("resample: {every: 1s, max_gap: 6s, by: m}"), flowtest.Options{Replay: true})
		readings, now := map[string][]reading{}, time.Duration(0)
		for range 60 {
			now += time.Duration(1+random.IntN(1<<random.IntN(6))) * 250 * time.Millisecond
			key, name, value := fmt.Sprint("m", random.IntN(2)), fmt.Sprint("f", random.IntN(2)), random.Float64()
			readings[key+name] = append(readings[key+name], reading{now, value})
			if h.Feed("in", flowtest.Event(now, "m", key, name, value)); random.IntN(20) == 0 {
				h.Restart()
			}
		}
		h.End()
		want := map[string]map[time.Duration]float64{}
		for series, list := range readings {
			want[series] = interpolate(list, every, maxGap)
		}
		for _, e := range h.Take("out") {
			for _, field := range e.Fields[1:] {
				points := want[e.Get(event.NewName("m")).Text()+field.Name.String()]
				value, wanted := points[time.Duration(e.Time)]
				if got, _ := field.Value.Number(); !wanted || math.Abs(got-value) > 1e-12 {
					t.Fatalf("seed %d: got %s, want %s=%v (%v)", seed, &e, field.Name, value, wanted)
				}
				delete(points, time.Duration(e.Time))
			}
		}
		for series, points := range want {
			if len(points) > 0 {
				t.Fatalf("seed %d: %s lacks %v", seed, series, points)
			}
		}
		take(t, h)
	}
}
