// Package connectortest drives a source or sink as the engine would, for tests.
package connectortest

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/health"
)

// Output makes an output of the pipeline "m" from names and values. A name that starts with # is a tag.
func Output(at int64, pairs ...any) connectors.Output {
	output := connectors.Output{Pipeline: "m", Event: event.Event{Time: at}}
	for pair := range slices.Chunk(pairs, 2) {
		name, tag := strings.CutPrefix(pair[0].(string), "#")
		output.Fields = append(output.Fields, event.Field{Name: event.NewName(name), Tag: tag, Value: valueOf(pair[1])})
	}
	return output
}

func valueOf(value any) event.Value {
	switch value := value.(type) {
	case float64:
		return event.Float(value)
	case int:
		return event.Int(int64(value))
	case string:
		return event.Text(value)
	case bool:
		return event.Bool(value)
	case []any:
		items := make([]event.Value, len(value))
		for i, item := range value {
			items[i] = valueOf(item)
		}
		return event.List(items)
	case nil:
		return event.Value{}
	}
	return value.(event.Value)
}

// Expect compares how got prints with want, in which … stands for any text.
func Expect(t testing.TB, what string, got any, want string) {
	t.Helper()
	text := fmt.Sprint(got)
	if !regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + "$").MatchString(text) {
		t.Errorf("%s:\n got %s\nwant %s", what, text, want)
	}
}

// Watched returns an Env, and the board on which its warnings appear.
func Watched() (connectors.Env, *health.Board) {
	board := health.NewBoard(slog.New(slog.DiscardHandler), func(text string) string { return text })
	return connectors.Env{Health: board.Part("test"), Notes: &connectors.Notes{}}, board
}

// Sink builds a sink from formatted YAML, and connects it.
func Sink(t testing.TB, kind connectors.SinkKind, env connectors.Env, format string, args ...any) connectors.Sink {
	t.Helper()
	sink, err := kind.BuildFromYAML(fmt.Sprintf(format, args...), "", env)
	if err == nil {
		err = sink.Connect(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sink.Close)
	return sink
}

// Drain writes all outputs, and lists what did not arrive whole, as in "rejected 3: too large".
func Drain(t testing.TB, sink connectors.Sink, outputs ...connectors.Output) (account []string) {
	t.Helper()
	for done := 0; done < len(outputs); {
		outcome, err := sink.Write(t.Context(), outputs[done:])
		if err != nil || outcome.Done == 0 {
			t.Fatalf("after %d events: %+v, %v", done, outcome, err)
		}
		for _, r := range outcome.Rejected {
			account = append(account, fmt.Sprintf("rejected %d: %s", done+r.Index, r.Reason))
		}
		for _, r := range outcome.SetAside {
			account = append(account, fmt.Sprintf("set aside in %d: %s", done+r.Index, r.Reason))
		}
		for _, reason := range slices.Sorted(maps.Keys(outcome.Dropped)) {
			account = append(account, fmt.Sprintf("dropped %d: %s", outcome.Dropped[reason], reason))
		}
		done += outcome.Done
	}
	return account
}

// Source builds a live source from formatted YAML.
func Source(t testing.TB, kind connectors.SourceKind, env connectors.Env, format string, args ...any) connectors.Live {
	t.Helper()
	source, err := kind.BuildFromYAML(fmt.Sprintf(format, args...), "", env)
	if err != nil {
		t.Fatal(err)
	}
	return source.(connectors.Live)
}

// Run connects a source, and hands its messages to receive until that returns false, for at most a minute.
func Run(t testing.TB, source connectors.Live, receive func(connectors.Message) (more bool)) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	in := &intake{receive: receive, stop: cancel}
	if err := source.Run(ctx, in); !in.satisfied {
		return err
	}
	return nil
}

// Read returns a source's first messages.
func Read(t testing.TB, source connectors.Live, count int) (messages []connectors.Message, err error) {
	err = Run(t, source, func(m connectors.Message) bool {
		messages = append(messages, m)
		return len(messages) < count
	})
	return messages, err
}

// Describe spells out a message's values and faults, as in `a=1 b="x" !bad status: …`.
func Describe(m connectors.Message) string {
	var parts []string
	if m.Event != nil {
		for _, field := range m.Event.Fields {
			parts = append(parts, field.Name.String()+"="+string(field.Value.AppendJSON(nil)))
		}
	}
	for _, fault := range m.Faults {
		parts = append(parts, "!"+fault.Reason+": "+fault.Detail)
	}
	return strings.Join(parts, " ")
}

type intake struct {
	receive   func(connectors.Message) bool
	stop      func()
	satisfied bool
}

func (in *intake) Deliver(m connectors.Message) {
	if !in.satisfied && !in.receive(m) {
		in.satisfied = true
		in.stop()
	}
}

func (*intake) Connected()             {}
func (*intake) CaughtUp(time.Duration) {}
func (*intake) Hurry()                 {}
