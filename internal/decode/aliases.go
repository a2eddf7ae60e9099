package decode

import (
	"maps"
	"slices"

	"gateway/internal/codec"
)

// maxMetrics bounds what is remembered of all births together.
const maxMetrics = 500_000

// sparkplug is what births have said. Data messages may carry only an alias, and need not repeat a type.
type sparkplug struct {
	nodes   map[string]*edgeNode // by group/node
	metrics int
}

type edgeNode struct {
	devices map[string]*birth // the node's own metrics are under ""
	// asked is when a rebirth was last requested.
	asked int64
}

type birth struct {
	names map[uint64]string
	types map[string]uint64
}

func (b *birth) size() int {
	if b == nil {
		return 0
	}
	return 1 + len(b.names) + len(b.types)
}

func newBirth() *birth { return &birth{names: map[uint64]string{}, types: map[string]uint64{}} }

// node returns what is known of an edge node. Past the limit that is not kept.
func (s *sparkplug) node(id string) *edgeNode {
	node := s.nodes[id]
	if node == nil {
		node = &edgeNode{devices: map[string]*birth{}}
		if len(s.nodes) < maxMetrics/10 {
			s.nodes[id] = node
		}
	}
	return node
}

// remember replaces a device's birth. A node's birth voids those of its devices.
func (s *sparkplug) remember(id, device string, born *birth) bool {
	node := s.node(id)
	for name, old := range node.devices {
		if device == "" || name == device {
			s.metrics -= old.size()
			delete(node.devices, name)
		}
	}
	if s.nodes[id] == nil || s.metrics+born.size() > 2*maxMetrics {
		return false
	}
	node.devices[device] = born
	s.metrics += born.size()
	return true
}

func (s *sparkplug) save(w *codec.Writer) {
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(s.nodes)), func(id string) bool { return len(s.nodes[id].devices) == 0 })
	w.Len(len(ids))
	for _, id := range ids {
		devices := s.nodes[id].devices
		w.Text(id)
		w.Len(len(devices))
		for _, device := range slices.Sorted(maps.Keys(devices)) {
			born := devices[device]
			w.Text(device)
			w.Len(len(born.names))
			for _, alias := range slices.Sorted(maps.Keys(born.names)) {
				w.Uint(alias)
				w.Text(born.names[alias])
			}
			w.Len(len(born.types))
			for _, name := range slices.Sorted(maps.Keys(born.types)) {
				w.Text(name)
				w.Uint(born.types[name])
			}
		}
	}
}

func (s *sparkplug) load(r *codec.Reader) {
	for range r.Len() {
		id := r.Text()
		for range r.Len() {
			device, born := r.Text(), newBirth()
			for range r.Len() {
				alias := r.Uint()
				born.names[alias] = r.Text()
			}
			for range r.Len() {
				name := r.Text()
				born.types[name] = r.Uint()
			}
			s.remember(id, device, born)
		}
	}
}
