package engine

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"

	"gateway/connectors"
	"gateway/internal/ledger"
)

const (
	// suspectsFile exists until a clean stop. It holds the mark of the message in hand, then one for each crash.
	suspectsFile = "suspects"
	markSize     = 8
	keptCrashes  = 64
	// watchedMessages is more than a broker sends again.
	watchedMessages = 20_000
	// A message that was in hand at so many crashes is taken to cause them.
	convictingCrashes = 2
)

// suspects finds a message that ends the process in a way that cannot be recovered
// from, such as by using up the memory. It is never acknowledged, and so would come
// again for ever. After a crash the first messages are noted on disk while in hand.
// A lost note only costs one more crash, so the file is never synced and errors pass.
type suspects struct {
	file *os.File
	// watching is how many more messages to note.
	watching int
	crashes  []uint64
	inHand   bool
}

func openSuspects(dataDir string) suspects {
	var s suspects
	path := filepath.Join(dataDir, suspectsFile)
	stored, err := os.ReadFile(path)
	if err == nil {
		s.watching = watchedMessages
	}
	content := make([]byte, markSize)
	for mark := range slices.Chunk(stored[:min(len(stored)/markSize, keptCrashes)*markSize], markSize) {
		if crash := binary.LittleEndian.Uint64(mark); crash != 0 {
			s.crashes, content = append(s.crashes, crash), append(content, mark...)
		}
	}
	s.file, _ = os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	_, _ = s.file.WriteAt(content, 0)
	return s
}

// hold notes the message in hand, or with zero that there is none.
func (s *suspects) hold(mark uint64) {
	if s.inHand || mark != 0 {
		_, _ = s.file.WriteAt(binary.LittleEndian.AppendUint64(nil, mark), 0)
	}
	s.inHand = mark != 0
}

func (s *suspects) convicts(mark uint64) bool {
	return len(slices.DeleteFunc(slices.Clone(s.crashes), func(crash uint64) bool { return crash != mark })) >= convictingCrashes
}

func (s *suspects) close() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name())
	}
}

// markOf tells a message by its place in its source too, so that chance never convicts one of many equal ones.
func markOf(in *input) uint64 {
	hash := fnv.New64a()
	fmt.Fprintln(hash, in.source.name, in.source.inlet.Account.Counter(ledger.Received).N)
	hash.Write(in.message.Payload)
	return hash.Sum64()
}

// admitWatched is admit while messages are noted.
func (e *Engine) admitWatched(in *input) {
	m, mark := &in.message, markOf(in)
	if e.suspects.convicts(mark) {
		if m.Event != nil {
			m.Payload, m.Event = m.Event.AppendJSON(nil), nil
		}
		m.Faults = []connectors.Fault{{Reason: "crashes the gateway", Detail: "the gateway ended twice while it worked on this message"}}
		in.source.health.Warn("crash", "a message kept ending the gateway, which is worth reporting; it was rejected, and `gateway rejects` shows it")
	}
	e.suspects.hold(mark)
	e.admit(in)
	e.flow.Drain()
	// With a commit here, each start gets closer to a culprit that lies further on.
	if e.suspects.watching--; e.suspects.watching == 0 {
		e.suspects.hold(0)
		e.committer.soon = true
	}
}
