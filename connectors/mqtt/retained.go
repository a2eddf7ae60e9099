package mqtt

import "gateway/internal/codec"

// maxTopics is how many topics' last messages are remembered.
const maxTopics = 250_000

// lastMessages holds a checksum of each topic's last message, to recognise it when subscribing brings it again.
type lastMessages struct {
	places  map[uint32]int32
	topics  []lastMessage
	changed []int32
}

type lastMessage struct {
	topic, content uint32
	changed        bool
}

// note takes a topic's newest message, and reports whether the one before was the same.
func (l *lastMessages) note(topic, content uint32) (same bool) {
	place, known := l.places[topic]
	if !known {
		if len(l.topics) == maxTopics {
			return false
		}
		place = int32(len(l.topics))
		l.places[topic], l.topics = place, append(l.topics, lastMessage{topic: topic})
	}
	last := &l.topics[place]
	if known && last.content == content {
		return true
	}
	if !last.changed {
		l.changed = append(l.changed, place)
	}
	last.content, last.changed = content, true
	return false
}

func (l *lastMessages) save(w *codec.Writer, whole bool) {
	write := func(last *lastMessage) {
		w.Uint32(last.topic)
		w.Uint32(last.content)
		last.changed = false
	}
	if whole {
		w.Len(len(l.topics))
		for i := range l.topics {
			write(&l.topics[i])
		}
	} else {
		w.Len(len(l.changed))
		for _, place := range l.changed {
			write(&l.topics[place])
		}
	}
	l.changed = l.changed[:0]
}

func (l *lastMessages) load(r *codec.Reader) {
	for range r.Len() {
		l.note(r.Uint32(), r.Uint32())
	}
}
