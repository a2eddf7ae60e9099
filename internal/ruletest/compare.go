package ruletest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"gateway/internal/decode"
)

// tolerance is how far two numbers may differ: by a share of the larger, or of floor if both are smaller.
type tolerance struct{ share, floor float64 }

var (
	exact = tolerance{1e-9, 0.001}
	// A model calculates in float32, whose last digits differ between frameworks and between processors.
	afterModel = tolerance{1e-4, 1}
)

// Line is one result, as JSON.
type Line struct {
	Text   string
	values map[string]any
	time   int64
}

// ParseLines reads results from JSON Lines.
func ParseLines(text []byte) ([]Line, error) {
	var lines []Line
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for {
		start := decoder.InputOffset()
		var line Line
		err := decoder.Decode(&line.values)
		if errors.Is(err, io.EOF) {
			return lines, nil
		}
		written, _ := line.values["time"].(string)
		at, timeErr := decode.ParseTime(written, nil)
		if _, noObject := errors.AsType[*json.UnmarshalTypeError](err); noObject {
			err = errors.New("each line must be one JSON object, as `gateway replay` prints it")
		} else if err == nil && timeErr != nil {
			err = errors.New(`each line needs a "time" like "2026-01-01T00:00:00Z"`)
		}
		if err != nil {
			blank := len(text[start:]) - len(bytes.TrimLeft(text[start:], " \t\r\n"))
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:int(start)+blank], []byte("\n")), err)
		}
		delete(line.values, "time")
		line.time, line.Text = at, string(bytes.TrimSpace(text[start:decoder.InputOffset()]))
		lines = append(lines, line)
	}
}

// Compare returns the expected results that did not come, and the actual ones that
// were not expected. Their order is left to disorder.
func Compare(expected, actual []Line) (missing, surplus []Line) {
	return exact.compare(expected, actual)
}

func (t tolerance) compare(expected, actual []Line) (missing, surplus []Line) {
	byTime := map[int64][]Line{}
	for _, line := range actual {
		byTime[line.time] = append(byTime[line.time], line)
	}
	for _, want := range expected {
		candidates := byTime[want.time]
		if i := slices.IndexFunc(candidates, func(got Line) bool { return t.same(want.values, got.values) }); i >= 0 {
			byTime[want.time] = slices.Delete(candidates, i, i+1)
		} else {
			missing = append(missing, want)
		}
	}
	for _, line := range actual {
		surplus = append(surplus, byTime[line.time]...)
		delete(byTime, line.time)
	}
	return missing, surplus
}

// firstDifference names a field in which the first missing result differs from the one that came in its place.
func (t tolerance) firstDifference(missing, surplus []Line) string {
	if len(missing) == 0 {
		return ""
	}
	want := missing[0]
	instead := slices.DeleteFunc(slices.Clone(surplus), func(got Line) bool { return got.time != want.time })
	for _, name := range slices.Sorted(maps.Keys(want.values)) {
		if len(instead) == 1 && !t.same(want.values[name], instead[0].values[name]) {
			return fmt.Sprintf("; the first to differ has %s = %s, not %s", name, spell(instead[0].values[name]), spell(want.values[name]))
		}
	}
	return ""
}

func spell(value any) []byte {
	text, _ := json.Marshal(value) // it was read from JSON
	return text
}

// disorder returns the first actual result whose time is not the one expected
// next in its series. The key fields tell series apart, which may interleave freely.
func disorder(expected, actual []Line, key []string) (Line, bool) {
	seriesOf := func(line Line) string {
		values := make([]any, len(key))
		for i, name := range key {
			values[i] = line.values[name]
			if number, ok := values[i].(json.Number); ok {
				values[i], _ = number.Float64()
			}
		}
		return fmt.Sprintf("%#v", values)
	}
	times := map[string][]int64{}
	for _, line := range expected {
		times[seriesOf(line)] = append(times[seriesOf(line)], line.time)
	}
	for _, line := range actual {
		series := seriesOf(line)
		if len(times[series]) == 0 || times[series][0] != line.time {
			return line, true
		}
		times[series] = times[series][1:]
	}
	return Line{}, false
}

func (t tolerance) same(want, got any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, _ := got.(map[string]any)
		for name := range got {
			if want[name] == nil {
				return false
			}
		}
		for name := range want {
			if !t.same(want[name], got[name]) {
				return false
			}
		}
		return true
	case []any:
		got, ok := got.([]any)
		return ok && slices.EqualFunc(want, got, t.same)
	case json.Number:
		got, ok := got.(json.Number)
		return ok && t.sameNumber(want, got)
	}
	return want == got
}

func (t tolerance) sameNumber(want, got json.Number) bool {
	a, aErr := want.Int64()
	if b, bErr := got.Int64(); aErr == nil && bErr == nil {
		return a == b
	}
	x, _ := want.Float64()
	y, _ := got.Float64()
	return math.Abs(x-y) <= t.share*max(math.Abs(x), math.Abs(y), t.floor)
}
