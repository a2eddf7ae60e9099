// Package file is the source that reads a file of readings, and follows it as it grows.
package file

import (
	"sync"

	"gateway/connectors"
	"gateway/internal/codec"
	"gateway/internal/decode"
	"gateway/internal/spec"
)

// StandardInput is the path that Recording takes for the program's standard input.
const StandardInput = "-"

type settings struct {
	Path   spec.Path `setting:"path,required" doc:"The file: JSON Lines, a JSON array, CSV or line protocol."`
	Follow bool      `setting:"follow,neutral" default:"true" doc:"Whether the daemon waits for more at the end of the file. If not, the end closes the windows that are open."`
	Speed  float64   `setting:"speed,neutral" min:"0" doc:"Paces the daemon by the times in the file: 1 is real time, and 60 an hour each minute. By default it reads as fast as it can."`
	decode.Settings
}

// Source describes the `file` source.
var Source = spec.Describe(spec.About{
	Name:    "file",
	Doc:     "Reads a file of readings. The daemon follows it as it grows, and after a restart goes on where it stopped.",
	Example: "path: line.csv\ntime: timestamp",
}, func(s *settings, env connectors.Env) (connectors.Source, error) {
	return newRecording(string(s.Path), &s.Settings, connectors.Playback{Follow: s.Follow, Speed: s.Speed}, env)
})

// Recording reads a file in place of a source, with that source's settings if it has any.
func Recording(path string, settings *decode.Settings, env connectors.Env) (connectors.Recording, error) {
	var chosen decode.Settings
	if settings != nil {
		chosen = settings.ForFile()
	}
	return newRecording(path, &chosen, connectors.Playback{}, env)
}

type recording struct {
	path     string
	settings *decode.Settings
	options  decode.Options
	playback connectors.Playback

	mu sync.Mutex
	// admitted is the place of the last message that the engine has taken, or 0.
	admitted place
	taken    history
	// top is the place of the first message of the latest new file.
	top place
}

func newRecording(path string, s *decode.Settings, playback connectors.Playback, env connectors.Env) (connectors.Recording, error) {
	r := &recording{path: path, settings: s, playback: playback, options: decode.Options{Zone: env.Zone, Health: env.Health}}
	if _, err := decode.NewReader(nil, s, r.options); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *recording) Playback() connectors.Playback { return r.playback }

func (r *recording) Open(follow bool) (connectors.Tape, error) {
	r.mu.Lock()
	t, after := &tape{recording: r, follow: follow, handed: r.taken.clone()}, r.admitted
	r.mu.Unlock()
	if err := t.open(after); err != nil {
		return nil, err
	}
	return t, nil
}

func (r *recording) Admit(m *connectors.Message) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.admitted = place(m.Receipt); r.admitted == r.top {
		r.taken = history{}
	}
	r.taken.add(m.Event)
	return true
}

func (r *recording) markTop(first place) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.top = first
}

func (r *recording) Save(w *codec.Writer, _ bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w.Uint(uint64(r.admitted))
	r.taken.save(w)
}

func (r *recording) Load(from *codec.Reader) {
	if r.admitted = place(from.Uint()); from.More() {
		r.taken.load(from)
	}
}

func (r *recording) Committed() {}
