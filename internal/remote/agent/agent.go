// Package agent is a box's end of remote control. One goroutine keeps the connection, judges
// what arrives and reports; another carries out one order at a time, with or without a connection.
package agent

import (
	"context"
	"log/slog"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"gateway/config"
	"gateway/connectors/mqtt"
	"gateway/internal/appliance"
	"gateway/internal/durable"
	"gateway/internal/engine"
	"gateway/internal/remote"
)

const (
	// Origin is that of the versions that bundles add to the history.
	Origin = "remote"
	// part is the agent's name in warnings.
	part = "remote"
	// lookEvery is how often the box's files and health are looked at.
	lookEvery = 2 * time.Second
)

// Options are the parts of the daemon that an Agent works with.
type Options struct {
	Store *config.Store
	// Engine returns the running engine, or why nothing runs.
	Engine           func() (*engine.Engine, error)
	Catalog          config.Catalog
	DataDir, Version string
	Log              *slog.Logger
	// Install and System are the appliance's functions for system updates.
	Install func(ctx context.Context, url string) (appliance.State, error)
	System  func(ctx context.Context) (appliance.State, error)
}

// memory is what outlasts a restart. What it points to is replaced, never changed.
type memory struct {
	// Sequence is the highest of any bundle that was tried, so none is tried twice.
	Sequence int64          `json:"sequence"`
	Bundle   bundle         `json:"bundle"`
	Trial    *trial         `json:"trial,omitempty"`
	Change   *remote.Result `json:"change,omitempty"`
	Update   *remote.Result `json:"update,omitempty"`
	// Interrupted is the id of a bundle during whose installation the gateway has once stopped.
	Interrupted string `json:"interrupted,omitempty"`
}

// bundle is one that is installed.
type bundle struct {
	Sequence int64         `json:"sequence"`
	From     remote.Target `json:"from"`
	// Files holds each file's hash.
	Files map[string]string `json:"files"`
}

// Agent takes orders for one box.
type Agent struct {
	Options
	folder *folder
	// news wakes the goroutine that reports, and work the one that carries out orders.
	news, work chan struct{}
	// changing is held while a bundle's files are being put in place or taken back.
	changing sync.Mutex

	mu     sync.Mutex
	memory memory
	setup  *setup
	// session is nil while there is no connection.
	session *session
	inbox   []mqtt.Message
	pending map[string]*order
	// outbox holds the results still to be published, and last the latest of all.
	outbox   []remote.Result
	last     *remote.Result
	warnings map[string]string
}

// Open comes before the daemon runs its file, since that may be a bundle which keeps making it crash.
func Open(ctx context.Context, options Options) *Agent {
	a := &Agent{
		Options: options, folder: newFolder(options.Store.Path(), options.DataDir), news: make(chan struct{}, 1), work: make(chan struct{}, 1),
		pending: map[string]*order{}, warnings: map[string]string{},
	}
	if err := durable.ReadJSON(a.memoryPath(), &a.memory); err != nil {
		a.memory = memory{}
		a.Log.Warn("remote: the record of earlier bundles cannot be read, so the next signed one is taken whatever its sequence", "cause", err)
	}
	a.last = a.memory.Change
	if update := a.memory.Update; update != nil && (a.last == nil || update.Sequence > a.last.Sequence) {
		a.last = update
	}
	a.setup, _ = loadSetup(a.folder.dir) // Run reports what is wrong
	if a.memory.Trial != nil {
		a.resume(ctx, *a.memory.Trial)
	}
	return a
}

// Run works until ctx ends.
func (a *Agent) Run(ctx context.Context) {
	var working sync.WaitGroup
	working.Go(func() { a.carryOut(ctx) })
	a.keepConnected(ctx)
	working.Wait()
}

func (a *Agent) carryOut(ctx context.Context) {
	for ctx.Err() == nil {
		if t := a.recall().Trial; t != nil {
			a.watch(ctx, *t)
			continue
		}
		a.followUpdate(ctx)
		if o := a.due(remote.Desired); o != nil {
			a.install(ctx, o)
		} else if o := a.due(remote.Update); o != nil && a.stillDue(o) {
			a.update(ctx, o)
		} else {
			if !a.awaitsBundle() {
				a.dropIncoming()
			}
			pause(ctx, lookEvery, a.work)
		}
	}
}

// pause ends early on wake, which may be nil.
func pause(ctx context.Context, length time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(length):
	case <-wake:
	case <-ctx.Done():
	}
}

func (a *Agent) stateDir() string   { return filepath.Join(a.DataDir, "remote") }
func (a *Agent) memoryPath() string { return filepath.Join(a.stateDir(), "state.json") }

func (a *Agent) recall() memory {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.memory
}

// remember changes the memory, on disk too if it can. Only the goroutine that carries out orders calls it.
func (a *Agent) remember(change func(*memory)) error {
	next := a.recall()
	change(&next)
	err := durable.WriteJSON(a.memoryPath(), next)
	a.warn("cannot save", err)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.memory = next
	return err
}

// conclude notes a result, along with a change to the memory, and reports it.
func (a *Agent) conclude(result remote.Result, outcome remote.Outcome, reason string, change func(*memory)) {
	// A result that cannot be saved is a warning, and is true nonetheless.
	_ = a.remember(func(m *memory) {
		if change != nil {
			change(m)
		}
		if result = a.stamp(result, outcome, reason, m.Bundle); result.Kind == remote.Update {
			m.Update = &result
		} else {
			m.Change = &result
		}
	})
	a.report(result)
}

func (a *Agent) stamp(result remote.Result, outcome remote.Outcome, reason string, running bundle) remote.Result {
	const longestReason = 1000
	result.Outcome, result.Reason = outcome, shorten(a.redact(reason), longestReason)
	result.Time, result.Running = time.Now().UTC().Truncate(time.Second), a.running(running)
	return result
}

func (a *Agent) running(b bundle) remote.Running {
	return remote.Running{Bundle: b.Sequence, From: b.From, ConfigHash: a.Store.Running().Hash}
}

func (a *Agent) report(result remote.Result) {
	const mostWaiting = 32
	a.Log.Info("remote: "+string(result.Outcome), "order", result.Kind, "sequence", result.Sequence, "signer", result.Signer, "reason", result.Reason)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outbox, a.last = append(a.outbox[max(0, len(a.outbox)-mostWaiting):], result), &result
	remote.Nudge(a.news)
}

func (a *Agent) current() (*setup, *session) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.setup, a.session
}

// ownMistake matches one in the box's own file. It may quote a secret that, being misread, is not known as one.
var ownMistake = regexp.MustCompile(`(?m)(` + regexp.QuoteMeta(config.BoxFile) + `:\d+:\d+): .*?(; did you mean "\w+"\?)?$`)

func (a *Agent) redact(text string) string {
	text = ownMistake.ReplaceAllString(text, "$1: a mistake, which `gateway check` explains on the box$2")
	if s, _ := a.current(); s != nil {
		return s.redact(text)
	}
	return text
}

// warn raises a warning, or clears it if there is no problem. While no engine runs, it goes to the log.
func (a *Agent) warn(code string, problem error) {
	text := ""
	if problem != nil {
		text = a.redact(problem.Error())
	}
	a.mu.Lock()
	before := a.warnings[code]
	a.warnings[code] = text
	a.mu.Unlock()
	switch e, _ := a.Engine(); {
	case e == nil && text != before && text != "":
		a.Log.Warn(part + ": " + text)
	case e == nil:
	case problem == nil:
		e.Health().Part(part).Clear(code)
	default:
		e.Health().Part(part).Warn(code, "%s", text)
	}
}

func shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
