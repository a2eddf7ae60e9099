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
	// silent is the node of which a warning says that it does not answer.
	silent string
}

type edgeNode struct {
	devices map[string]*birth // the node's own metrics are under ""
	// seq is the number of its last message, and bdSeq that of its connection.
	seq, bdSeq int64
	// interrupted says that the source has been away since that message.
	interrupted bool
	// asked is when a rebirth was last requested. It decides no value, so it is not saved.
	asked      int64
	unanswered bool
}

func (n *edgeNode) hasAliases() bool {
	for _, born := range n.devices {
		if len(born.names) > 0 {
			return true
		}
	}
	return false
}

type birth struct {
	names map[uint64]string
	types map[string]uint64
}

func (b *birth) size() int { return 1 + len(b.names) + len(b.types) }

func newBirth() *birth { return &birth{names: map[uint64]string{}, types: map[string]uint64{}} }

// node returns what is known of an edge node. Past the limit that is not kept.
func (s *sparkplug) node(id string) *edgeNode {
	node := s.nodes[id]
	if node == nil {
		node = &edgeNode{devices: map[string]*birth{}, seq: unnumbered, bdSeq: unnumbered}
		if len(s.nodes) < maxMetrics/10 {
			s.nodes[id] = node
		}
	}
	return node
}

// forget voids a device's birth. A node's takes those of its devices with it.
func (s *sparkplug) forget(node *edgeNode, device string) {
	for name, old := range node.devices {
		if device == "" || name == device {
			s.metrics -= old.size()
			delete(node.devices, name)
		}
	}
}

// remember keeps a birth, if there is room.
func (s *sparkplug) remember(id, device string, born *birth) bool {
	node := s.nodes[id]
	if node == nil || s.metrics+born.size() > 2*maxMetrics {
		return false
	}
	node.devices[device] = born
	s.metrics += born.size()
	return true
}

func (s *sparkplug) save(w *codec.Writer) {
	ids := slices.Sorted(maps.Keys(s.nodes))
	w.Len(len(ids))
	for _, id := range ids {
		node := s.nodes[id]
		devices := node.devices
		w.Text(id)
		w.Int(node.seq)
		w.Int(node.bdSeq)
		w.Bool(node.interrupted)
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
		node := s.node(id)
		node.seq, node.bdSeq, node.interrupted = r.Int(), r.Int(), r.Bool()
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
