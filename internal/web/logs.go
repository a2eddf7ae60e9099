package web

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	keptLines   = 500
	longestLine = 2000
)

// Logs keeps the latest lines of the log, for the page.
type Logs struct {
	mu    sync.Mutex
	lines []logLine
}

type logLine struct {
	Time  time.Time `json:"time"`
	Level string    `json:"level"`
	Text  string    `json:"text"`
}

// Handler returns a handler that adds to the lines.
func (l *Logs) Handler() slog.Handler { return logHandler{logs: l} }

type logHandler struct {
	logs  *Logs
	attrs []slog.Attr
}

func (logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.logs, slices.Concat(h.attrs, attrs)}
}

func (h logHandler) WithGroup(string) slog.Handler { return h }

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	for _, attr := range slices.AppendSeq(slices.Clip(h.attrs), record.Attrs) {
		text += fmt.Sprintf(" %s=%v", attr.Key, attr.Value.Resolve())
	}
	line := logLine{record.Time, strings.ToLower(record.Level.String()), strings.Clone(text[:min(len(text), longestLine)])}
	h.logs.mu.Lock()
	defer h.logs.mu.Unlock()
	h.logs.lines = append(h.logs.lines[max(0, len(h.logs.lines)+1-keptLines):], line)
	return nil
}

func (s *Server) logs(call, nothing) ([]logLine, error) {
	s.Logs.mu.Lock()
	defer s.Logs.mu.Unlock()
	return append([]logLine{}, s.Logs.lines...), nil
}
