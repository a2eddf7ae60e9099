// Package replay runs recorded data through a configuration's pipelines, in
// event time, with no network, sink or stored state.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"gateway/config"
	"gateway/connectors"
	"gateway/connectors/file"
	"gateway/internal/decode"
	"gateway/internal/event"
	"gateway/internal/flow"
	"gateway/internal/health"
	"gateway/internal/ledger"
	"gateway/internal/playback"
	"gateway/internal/suggest"
)

// Options say what to replay.
type Options struct {
	// Show is the pipeline or source whose events go to Emit.
	Show string
	// Inputs maps sources to the files that stand in for them.
	Inputs map[string]string
	// Emit gets each result, which is valid only during the call.
	Emit func(*event.Event)
	// Progress, if set, is called very often.
	Progress func(Progress)
}

// Progress is how far a replay has come.
type Progress struct {
	Records int64
	// Size is that of all files in bytes, or 0 if it is not known.
	Read, Size int64
}

// Run replays all that feeds options.Show. Once it has started, the result is of use even beside an error.
func Run(ctx context.Context, cfg *config.Config, options Options) (Result, error) {
	if !slices.Contains(cfg.Streams(), options.Show) {
		return Result{}, cmp.Or(cfg.Err(), fmt.Errorf("there is no source or pipeline called %q%s", options.Show, suggest.Hint(options.Show, cfg.Streams())))
	}
	r := replay{Options: options, cfg: cfg, health: health.NewBoard(slog.New(slog.DiscardHandler), cfg.Redact)}
	result := Result{Ledger: ledger.New()}
	pipelines := flow.Build(cfg, flow.Options{
		Ledger: result.Ledger, Health: r.health, Recorded: func(string) bool { return true },
		Outputs: map[string]func(*event.Event){options.Show: options.Emit}, Prune: true, AnyData: true,
	})
	defer r.close()
	if err := r.open(pipelines); err != nil {
		return Result{}, err
	}
	err := r.play(ctx)
	pipelines.Drain()
	for _, source := range r.sources {
		result.parts, err = append(result.parts, flow.SourcePart+source.Name), cmp.Or(err, result.unusable(source.Name))
	}
	for _, step := range pipelines.Steps() {
		result.parts, result.Kinds = append(result.parts, step.Part), append(result.Kinds, step.Kind)
	}
	result.Warnings = r.health.Warnings()
	return result, err
}

type replay struct {
	Options
	cfg     *config.Config
	health  *health.Board
	sources []input
	tracks  []*playback.Track
}

// input is a source that is being replayed.
type input struct {
	*flow.Source
	endless, untimed bool
}

func (r *replay) open(pipelines *flow.Flow) error {
	if err := r.cfg.Err(); err != nil {
		return err
	}
	names := r.cfg.Streams()[:len(r.cfg.Sources)]
	piped := 0
	for name, path := range r.Inputs {
		if path == file.StandardInput {
			if piped++; piped > 1 {
				return errors.New("--input: only one source can read standard input")
			}
		}
		if !slices.Contains(names, name) {
			return fmt.Errorf("--input: there is no source called %q%s", name, suggest.Hint(name, names))
		}
	}
	for _, source := range pipelines.Sources {
		if !source.Wanted() {
			continue
		}
		recording, err := r.recording(r.cfg.Sources[slices.Index(names, source.Name)])
		if err != nil {
			return err
		}
		endless := recording.Playback().Endless
		if endless && !source.Limited() {
			return fmt.Errorf("source %s never ends; add a step such as `limit: {for: 1m}` to replay it", source.Name)
		}
		tape, err := recording.Open(false)
		if err != nil {
			return fmt.Errorf("source %s: %w", source.Name, err)
		}
		r.sources, r.tracks = append(r.sources, input{Source: source, endless: endless}), append(r.tracks, &playback.Track{Tape: tape})
	}
	return nil
}

func (r *replay) recording(source *config.Source) (connectors.Recording, error) {
	env := connectors.Env{
		Gateway: string(r.cfg.Name), Name: source.Name, Zone: r.cfg.Zone(),
		Health: r.health.Part(flow.SourcePart + source.Name), Notes: &connectors.Notes{},
	}
	if path, given := r.Inputs[source.Name]; given {
		var decoding *decode.Settings
		if settings, ok := source.Settings.(interface{ Decoding() *decode.Settings }); ok {
			decoding = settings.Decoding()
		}
		return file.Recording(path, decoding, env)
	}
	built, ok := source.Build(env)
	if recording, recorded := built.(connectors.Recording); ok && recorded {
		return recording, nil
	} else if !ok {
		return nil, r.cfg.Err()
	}
	return nil, fmt.Errorf("source %[1]s is of type %[2]s, and a replay uses no network; give it a recording with --input %[1]s=FILE", source.Name, source.Kind.Name)
}

// reviewEvery is how many messages are played between two looks at the context, the progress and `limit`.
const reviewEvery = 256

func (r *replay) play(ctx context.Context) error {
	for played := int64(0); ; {
		i, message := playback.Next(r.tracks)
		if i < 0 {
			return context.Cause(ctx)
		}
		source, track := &r.sources[i], r.tracks[i]
		if message != nil {
			played++
			review := played%reviewEvery == 0
			if r.take(source, message); (source.endless || review) && !source.Wanted() {
				track.Stopped = io.EOF
			}
			if review && r.review(ctx, played) != nil {
				return context.Cause(ctx)
			}
		}
		if track.AtEnd() {
			source.End()
		} else if track.Stopped != nil {
			return fmt.Errorf("source %s: %w", source.Name, track.Stopped)
		}
	}
}

func (r *replay) take(source *input, message *connectors.Message) {
	if message.Event != nil && message.Event.Time == event.NoTime && !source.untimed {
		source.untimed = true
		r.health.Part(flow.SourcePart+source.Name).Warn("no time",
			"records without a time are numbered, a nanosecond apart from 1970 on; %s", timeHint(message.Event))
	}
	source.Take(message)
}

// timeHint points to a field that looks like a time.
func timeHint(e *event.Event) string {
	for _, field := range e.Fields {
		text := field.Value.Text()
		if _, err := decode.ParseTime(text, nil); err == nil && strings.Contains(text, ":") {
			return fmt.Sprintf("if %[1]s is their time, add `time: %[1]q` to the source", field.Name)
		}
	}
	return "if a field holds their time, name it with `time`"
}

func (r *replay) review(ctx context.Context, played int64) error {
	if r.Progress != nil {
		progress, sized := Progress{Records: played}, true
		for _, track := range r.tracks {
			if tape, ok := track.Tape.(interface{ Progress() (read, size int64) }); ok {
				read, size := tape.Progress()
				progress.Read, progress.Size, sized = progress.Read+read, progress.Size+size, sized && size >= read
			}
		}
		if !sized {
			progress.Size = 0
		}
		r.Progress(progress)
	}
	return ctx.Err()
}

func (r *replay) close() {
	for _, track := range r.tracks {
		track.Tape.Close()
	}
}
