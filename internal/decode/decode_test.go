package decode

import (
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"gateway/internal/event"
	"gateway/internal/health"
	"gateway/internal/spec"
	"gateway/internal/wildcard"
)

const (
	newYear = 1767225600_000000000
	t0      = `"time":"2026-01-01T00:00:00Z"`
)

// transcript writes down what a decoder says, one line for each call, with a # before each tag.
type transcript struct {
	lines   []string
	replies [][]byte
}

func (o *transcript) Event(e *event.Event) {
	line := e.String()
	if e.Time == event.NoTime {
		_, rest, _ := strings.Cut(line, `Z"`)
		line = "{" + strings.TrimPrefix(rest, ",")
	}
	for _, field := range e.Fields {
		if field.Tag {
			line = strings.Replace(line, `"`+field.Name.String()+`":`, `"#`+field.Name.String()+`":`, 1)
		}
	}
	o.lines = append(o.lines, line)
	clear(e.Fields) // a step may change the event
}

func (o *transcript) Reject(reason, detail string) {
	o.lines = append(o.lines, "reject "+reason+": "+detail)
}

func (o *transcript) SetAside(reason, detail string) {
	o.lines = append(o.lines, "aside "+reason+": "+detail)
}

func (o *transcript) Reply(topic string, payload []byte) {
	o.lines, o.replies = append(o.lines, "reply "+topic), append(o.replies, payload)
}

// expect compares lines. In a wanted line, … stands for any text.
func (o *transcript) expect(t *testing.T, want ...string) {
	t.Helper()
	same := len(o.lines) == len(want)
	for i := 0; same && i < len(want); i++ {
		same = wildcard.Match(strings.ReplaceAll(want[i], "…", "*"), o.lines[i])
	}
	if !same {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(o.lines, "\n"), strings.Join(want, "\n"))
	}
}

func parseSettings(t testing.TB, yaml string) *Settings {
	t.Helper()
	var s Settings
	node, mistakes := spec.Parse([]byte("{"+yaml+"}"), nil)
	if mistakes = append(mistakes, spec.Decode(node, ".", &s)...); len(mistakes) > 0 {
		t.Fatal(mistakes)
	}
	return &s
}

func newBoard() *health.Board {
	return health.NewBoard(slog.New(slog.DiscardHandler), func(text string) string { return text })
}

func newDecoder(t testing.TB, yaml string, topics ...string) *Decoder {
	t.Helper()
	d, err := New(parseSettings(t, yaml), Options{Zone: time.UTC, Topics: topics})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func send(d *Decoder, topic string, payloads ...string) *transcript {
	var out transcript
	for _, payload := range payloads {
		d.Decode(topic, []byte(payload), newYear, &out)
	}
	return &out
}

func readAll(t testing.TB, yaml string, in io.Reader) *transcript {
	t.Helper()
	r, err := NewReader(in, parseSettings(t, yaml), Options{})
	var out transcript
	for err == nil {
		err = r.Next(&out)
	}
	if !errors.Is(err, io.EOF) {
		out.lines = append(out.lines, "error: "+err.Error())
	}
	return &out
}
