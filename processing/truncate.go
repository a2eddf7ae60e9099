package processing

import (
	"errors"
	"math"
	"time"

	"gateway/internal/codec"
	"gateway/internal/decode"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/internal/spec"
)

// Truncate describes the `truncate` step.
var Truncate = spec.Describe(spec.About{
	Name:    "truncate",
	Doc:     "Keeps the events in a span of time, both ends included, or cuts lists to a length.",
	Example: "truncate: {from: 2026-05-12T06:00:00Z, until: 2026-05-12T14:00:00Z}",
}, newTruncate)

type truncateSettings struct {
	From   string   `setting:"from" doc:"The span's start: a time, or a duration such as 2s after each key's first event."`
	Until  string   `setting:"until" doc:"The span's end, written like its start."`
	Points int      `setting:"points" min:"1" doc:"In place of a span: the most items that a list keeps."`
	Fields []string `setting:"fields" doc:"The lists that points cuts. By default, all."`
	By
}

func newTruncate(s *truncateSettings, env *Env) (Step, error) {
	spanned := s.From != "" || s.Until != ""
	switch {
	case spanned == (s.Points > 0):
		return nil, errors.New("truncate needs either from, until or both, or else points")
	case spanned && s.Fields != nil:
		return nil, spec.Errorf("fields", "fields goes with points; a span keeps or drops whole events")
	case !spanned:
		return newOnLists(s.Fields, env, func(items []event.Value) []event.Value { return items[:min(len(items), s.Points)] }), nil
	}
	from, fromRelative, fromErr := parseEdge("from", s.From, math.MinInt64, env.Zone)
	until, untilRelative, untilErr := parseEdge("until", s.Until, math.MaxInt64, env.Zone)
	span := span{env: env, from: from, until: until, outside: env.Dropped("outside the span")}
	switch {
	case fromErr != nil || untilErr != nil:
		return nil, errors.Join(fromErr, untilErr)
	case s.From != "" && s.Until != "" && fromRelative != untilRelative:
		return nil, spec.Errorf("until", "from and until must both be times, or both be durations")
	case from > until:
		return nil, spec.Errorf("until", "until lies before from")
	case fromRelative || untilRelative:
		return &relativeSpan{span, newRecent[int64](env, s.By.By)}, nil
	}
	return StepFunc(func(e *event.Event) { span.pass(e, e.Time) }), nil
}

func parseEdge(setting, text string, fallback int64, zone *time.Location) (edge int64, relative bool, err error) {
	if text == "" {
		return fallback, false, nil
	}
	if duration, err := spec.ParseDuration(text); err == nil {
		return int64(duration), true, nil
	}
	if edge, err = decode.ParseTime(text, zone); err != nil {
		return 0, false, spec.Errorf(setting, "%s is neither a time such as 2026-05-12T06:00:00Z nor a duration such as 30s", text)
	}
	return edge, false, nil
}

type span struct {
	env         *Env
	from, until int64
	outside     *ledger.Counter
}

func (s *span) pass(e *event.Event, at int64) {
	if s.from <= at && at <= s.until {
		s.env.Next.Event(e)
	} else {
		s.outside.N++
	}
}

// relativeSpan counts from each key's first event.
type relativeSpan struct {
	span
	starts *recent[int64]
}

func (s *relativeSpan) Event(e *event.Event) {
	start, isNew := s.starts.of(e)
	if isNew {
		*start = e.Time
	}
	if start != nil {
		s.pass(e, e.Time-*start)
	}
}

func (s *relativeSpan) Save(w *codec.Writer) { s.starts.save(w, func(start *int64) { w.Int(*start) }) }
func (s *relativeSpan) Load(r *codec.Reader) {
	s.starts.load(r, func(start *int64) { *start = r.Int() })
}
func (s *relativeSpan) Held() Held { return Held{Keys: s.starts.Len()} }
