package engine

import (
	"context"
	"time"

	"gateway/connectors"
	"gateway/internal/event"
	"gateway/internal/playback"
)

// followEvery is how often a recording that has stopped is looked at again.
const followEvery = 250 * time.Millisecond

// player feeds recordings to the engine, merged by time as in a replay.
type player struct {
	links  []link
	tracks []*playback.Track
	// began and firstTime tie event time to the wall clock, for recordings that have a speed.
	began     time.Time
	firstTime int64
}

// keepPlaying goes on after a panic, from what was taken in.
func keepPlaying(ctx context.Context, sources []*source) {
	for ; ctx.Err() == nil; sleep(ctx, longestPause) {
		if err := contained(func() error { play(ctx, sources); return nil }); err != nil {
			for _, s := range sources {
				s.markDown(err)
				link{ctx, s}.tell(inputDown)
			}
		}
	}
}

func play(ctx context.Context, sources []*source) {
	var p player
	for _, s := range sources {
		p.links, p.tracks = append(p.links, link{ctx, s}), append(p.tracks, &playback.Track{})
	}
	defer p.close()
	for resumed := (time.Time{}); ctx.Err() == nil; {
		if time.Since(resumed) >= followEvery {
			resumed = time.Now()
			p.resume()
		}
		switch i, message := playback.Next(p.tracks); {
		case i < 0:
			sleep(ctx, followEvery)
		case message == nil:
			p.stopped(i)
		default:
			p.deliver(ctx, p.links[i], *message)
		}
	}
}

// resume opens the tracks that are not open, and lets followed ones read on.
func (p *player) resume() {
	for i, track := range p.tracks {
		l := p.links[i]
		follow := l.source.recording.Playback().Follow
		if track.Tape != nil {
			if follow {
				track.Stopped = nil
			}
			continue
		}
		l.awaitAdmitted()
		tape, err := l.source.recording.Open(follow)
		if err != nil {
			track.Stopped = err
			l.source.markDown(err)
			continue
		}
		*track = playback.Track{Tape: tape}
		l.Connected()
	}
}

func (p *player) stopped(i int) {
	switch track, l := p.tracks[i], p.links[i]; {
	case !track.AtEnd():
		track.Tape.Close()
		track.Tape = nil
		l.source.markDown(track.Stopped)
		l.tell(inputDown)
	case l.source.recording.Playback().Follow:
		l.CaughtUp(followEvery)
	default:
		l.tell(inputEnd)
	}
}

func (p *player) deliver(ctx context.Context, l link, m connectors.Message) {
	if m = playback.Copy(m); m.Event != nil {
		if speed := l.source.recording.Playback().Speed; speed > 0 && m.Event.Time != event.NoTime {
			if p.began.IsZero() {
				p.began, p.firstTime = time.Now(), m.Due()
			}
			sleep(ctx, time.Duration(float64(m.Due()-p.firstTime)/speed)-time.Since(p.began))
		}
	}
	if ctx.Err() == nil {
		l.Deliver(m)
	}
}

func (p *player) close() {
	for i, track := range p.tracks {
		if track.Tape != nil {
			track.Tape.Close()
		}
		p.links[i].source.markDown(nil)
	}
}
