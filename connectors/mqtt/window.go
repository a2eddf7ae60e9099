package mqtt

import "time"

const (
	// askedWindow is how many unacknowledged messages the gateway asks a broker to allow.
	askedWindow = 8192
	// Patience is how long a pause in the messages may last before the broker is taken to be waiting.
	leastPatience = time.Millisecond
	mostPatience  = time.Second
	// sureAfter is how often in a row the broker must be found waiting at one count.
	sureAfter = 2
)

// window finds out when a broker is waiting for acknowledgements. A broker
// allows only so many unacknowledged messages, and no version of MQTT says how
// many; it may be 20, whatever was asked. Committing early wears the flash, and
// committing late holds the broker up until its queue overflows.
//
// The broker can be waiting only at the highest count seen so far. A pause at
// that count makes a commit. If messages follow its acknowledgements at once, the
// broker was waiting; if not, the next such pause may last twice as long.
type window struct {
	// open counts the messages that are not acknowledged, and highest is the most it has been.
	open, highest int
	patience      time.Duration
	// waited is how often in a row the broker was found waiting at highest.
	waited int
	last   time.Time
}

// arrived counts a message. It reports whether to commit if none follows within the time returned.
func (w *window) arrived() (time.Duration, bool) {
	w.open++
	if w.open >= askedWindow/2 {
		w.highest = max(w.highest, w.open)
		return 0, w.open%(askedWindow/2) == 0
	}
	if w.open+1 < w.highest {
		return 0, false
	}
	now := time.Now()
	gap := now.Sub(w.last)
	w.last = now
	if w.open > w.highest {
		w.highest, w.waited, w.patience = w.open, 0, leastPatience
		if gap < mostPatience/4 {
			w.patience = max(leastPatience, 2*gap)
		}
	}
	if w.waited >= sureAfter {
		return 0, w.full()
	}
	return w.patience, w.full()
}

// full reports whether the broker may be holding messages back.
func (w *window) full() bool { return w.open >= w.highest && w.open > 0 }

// roomy reports whether the broker is known to have room for many more messages.
func (w *window) roomy() bool {
	const many = 256
	return w.highest-w.open > many || w.highest >= askedWindow/2 && w.open < askedWindow/2
}

// learn takes whether messages followed at once when a full window was acknowledged.
func (w *window) learn(followed bool) {
	if followed {
		w.waited++
		w.patience = max(leastPatience, w.patience/2)
	} else {
		w.waited, w.patience = 0, min(2*w.patience, mostPatience)
	}
}
