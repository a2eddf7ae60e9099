// Package replay runs recorded data through a configuration's pipelines, in
// event time, with no network, sink or stored state.
package replay

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"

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
}

// Result is the account of a replay.
type Result struct {
	Ledger   *ledger.Ledger
	Warnings []health.Warning
}

// Run replays all that feeds options.Show.
func Run(ctx context.Context, cfg *config.Config, options Options) (Result, error) {
	if !slices.Contains(cfg.Streams(), options.Show) && cfg.Err() == nil {
		return Result{}, fmt.Errorf("there is no source or pipeline called %q%s", options.Show, suggest.Hint(options.Show, cfg.Streams()))
	}
	r := replay{cfg: cfg, inputs: options.Inputs, health: health.NewBoard(slog.New(slog.DiscardHandler), cfg.Redact)}
	result := Result{Ledger: ledger.New()}
	pipelines := flow.Build(cfg, flow.Options{
		Ledger: result.Ledger, Health: r.health, Recorded: func(string) bool { return true },
		Outputs: map[string]func(*event.Event){options.Show: options.Emit}, Prune: true, AnyData: true,
	})
	defer r.close()
	if err := r.open(pipelines); err != nil {
		return result, err
	}
	err := r.play(ctx)
	pipelines.Drain()
	result.Warnings = r.health.Warnings()
	return result, err
}

type replay struct {
	cfg     *config.Config
	inputs  map[string]string
	health  *health.Board
	sources []*flow.Source
	tracks  []*playback.Track
	endless []bool
}

func (r *replay) open(pipelines *flow.Flow) error {
	if err := r.cfg.Err(); err != nil {
		return err
	}
	names := r.cfg.Streams()[:len(r.cfg.Sources)]
	for name := range r.inputs {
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
		r.sources, r.tracks, r.endless = append(r.sources, source), append(r.tracks, &playback.Track{Tape: tape}), append(r.endless, endless)
	}
	return nil
}

func (r *replay) recording(source *config.Source) (connectors.Recording, error) {
	env := connectors.Env{
		Gateway: string(r.cfg.Name), Name: source.Name, Zone: r.cfg.Zone(),
		Health: r.health.Part(flow.SourcePart + source.Name), Notes: &connectors.Notes{},
	}
	if path, given := r.inputs[source.Name]; given {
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

// cancelEvery is how many messages are played between two looks at the context.
const cancelEvery = 1024

func (r *replay) play(ctx context.Context) error {
	for played := 0; played%cancelEvery != 0 || ctx.Err() == nil; played++ {
		i, message := playback.Next(r.tracks)
		if i < 0 {
			return nil
		}
		source, track := r.sources[i], r.tracks[i]
		if message != nil {
			if source.Take(message); r.endless[i] && !source.Wanted() {
				track.Stopped = io.EOF
			}
		}
		if track.AtEnd() {
			source.End()
		} else if track.Stopped != nil {
			return fmt.Errorf("source %s: %w", source.Name, track.Stopped)
		}
	}
	return ctx.Err()
}

func (r *replay) close() {
	for _, track := range r.tracks {
		track.Tape.Close()
	}
}
