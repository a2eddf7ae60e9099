// Package health keeps the one list of what is wrong right now, in plain words.
package health

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// Warning is something that needs a person's attention.
type Warning struct {
	// Part says where, such as "sink history".
	Part string `json:"part"`
	// Code is stable, and unique within the part.
	Code  string    `json:"code"`
	Text  string    `json:"text"`
	Since time.Time `json:"since"`
}

type key struct{ part, code string }

// Board holds the current warnings. It is safe for concurrent use.
type Board struct {
	log    *slog.Logger
	redact func(string) string

	mu       sync.Mutex
	warnings map[key]Warning
}

// NewBoard logs each warning as it comes and goes. Every text passes through redact.
func NewBoard(log *slog.Logger, redact func(string) string) *Board {
	return &Board{log: log, redact: redact, warnings: map[key]Warning{}}
}

// Warnings lists what is wrong, by part and code.
func (b *Board) Warnings() []Warning {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.SortedFunc(maps.Values(b.warnings), func(x, y Warning) int {
		return cmp.Or(cmp.Compare(x.Part, y.Part), cmp.Compare(x.Code, y.Code))
	})
}

// Forget withdraws all warnings of a part that is gone.
func (b *Board) Forget(part string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.warnings, func(k key, _ Warning) bool { return k.part == part })
}

// Part returns the handle through which one source, step or sink reports.
func (b *Board) Part(name string) Reporter { return Reporter{b, name} }

// Reporter raises and clears the warnings of one part. The zero value discards them.
type Reporter struct {
	board *Board
	part  string
}

// Warn raises a warning, or rewords it. It takes a lock: don't call it for every event.
func (r Reporter) Warn(code, format string, args ...any) {
	b := r.board
	if b == nil {
		return
	}
	text := b.redact(fmt.Sprintf(format, args...))
	b.mu.Lock()
	warning, raised := b.warnings[key{r.part, code}]
	if !raised {
		warning = Warning{Part: r.part, Code: code, Since: time.Now()}
	}
	warning.Text = text
	b.warnings[key{r.part, code}] = warning
	b.mu.Unlock()
	if !raised {
		b.log.Warn(r.part + ": " + text)
	}
}

// Clear withdraws a warning, if it was raised.
func (r Reporter) Clear(code string) {
	b := r.board
	if b == nil {
		return
	}
	b.mu.Lock()
	_, raised := b.warnings[key{r.part, code}]
	delete(b.warnings, key{r.part, code})
	b.mu.Unlock()
	if raised {
		b.log.Info(r.part+": resolved", "warning", code)
	}
}
