package connectors

import (
	"maps"
	"sync"

	"gateway/internal/codec"
)

// Notes are a few facts that a connector keeps across restarts. A change is
// stored with the next commit. The zero value is empty and safe for concurrent use.
type Notes struct {
	mu      sync.Mutex
	notes   map[string]string
	changed map[string]string
}

// Get returns a note, or "".
func (n *Notes) Get(key string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.notes[key]
}

// Set changes a note.
func (n *Notes) Set(key, value string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.notes == nil {
		n.notes, n.changed = map[string]string{}, map[string]string{}
	}
	if n.notes[key] != value {
		n.notes[key], n.changed[key] = value, value
	}
}

// Save writes all notes, or only those changed since the last Save.
func (n *Notes) Save(w *codec.Writer, whole bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if whole {
		maps.Copy(n.changed, n.notes)
	}
	w.Len(len(n.changed))
	for key, value := range n.changed {
		w.Text(key)
		w.Text(value)
	}
	clear(n.changed)
}

// Load applies what Save wrote.
func (n *Notes) Load(r *codec.Reader) {
	for range r.Len() {
		n.Set(r.Text(), r.Text())
	}
}
