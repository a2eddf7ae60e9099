package cep

import (
	"errors"

	"gateway/cep/aggregate"
	"gateway/internal/event"
	"gateway/internal/spec"
	"gateway/processing"
)

// Forecast describes the `forecast` step.
var Forecast = spec.Describe(spec.About{
	Name:    "forecast",
	Doc:     "Predicts each value from a straight line through those before it, and scores how unusual the error is.",
	Example: "forecast: {field: temperature, events: 100, by: machine, as: predicted, score: score}",
}, newForecast)

type forecastSettings struct {
	Field string `setting:"field,required" doc:"The value to predict."`
	trailSettings
	As    string `setting:"as" default:"forecast" doc:"The field for the prediction."`
	Score string `setting:"score" doc:"A field for the error's size, in standard deviations of the window's errors."`
}

// forecasting works on events of a value, its index and its error. The next index lies (n + 1) / 2 past their mean.
var forecasting = spec.Map[spec.Expr]{
	{Name: "predicted", Value: "count() < 10 ? mean(value) : mean(value) + slope(value, index) * (count() + 1) / 2"},
	{Name: "score", Value: "!missing(error) && count(error) > 10 ? abs(error) / stddev(error) : null"},
}

type forecast struct {
	trails
	field, as event.Slot
	score     *event.Slot
	// work is the event that forecasting runs on, and the other slots are its fields.
	work                                    event.Event
	value, index, miss, predicted, surprise event.Slot
}

func newForecast(s *forecastSettings, env *processing.Env) (processing.Step, error) {
	trails, err := newTrails(&s.trailSettings, env, aggregate.New(forecasting))
	as, asErr := processing.Output("as", s.As)
	f := &forecast{
		trails: trails, field: env.Need(s.Field)[0], as: as,
		value: event.NewSlot("value"), index: event.NewSlot("index"), miss: event.NewSlot("error"),
		predicted: event.NewSlot("predicted"), surprise: event.NewSlot("score"),
	}
	if s.Score != "" {
		score, scoreErr := processing.Output("score", s.Score)
		f.score, err = &score, errors.Join(err, scoreErr)
	}
	return f, errors.Join(err, asErr)
}

// Event takes one event.
func (f *forecast) Event(e *event.Event) {
	s := f.enter(e)
	if s == nil {
		return
	}
	work := &f.work
	work.Reset(e.Time)
	f.write(s, work)
	predicted, score := f.predicted.Get(work), event.Value{}
	if x, ok := f.field.Get(e).Number(); ok {
		work.Add(f.value.Name, event.Float(x))
		work.Add(f.index.Name, event.Float(float64(s.added)))
		if expected, ok := predicted.Number(); ok {
			work.Add(f.miss.Name, event.Float(x-expected))
		}
		if f.add(s, f.read(s, work)); f.score != nil {
			f.write(s, work)
			score = f.surprise.Get(work)
		}
	}
	if f.as.Set(e, predicted); f.score != nil {
		f.score.Set(e, score)
	}
	f.env.Next.Event(e)
}

// Rewrites reports whether the step sets a field.
func (f *forecast) Rewrites(name event.Name) bool {
	return name == f.as.Name || f.score != nil && name == f.score.Name
}
