package file

import (
	"errors"
	"fmt"
	"io"

	"gateway/connectors"
	"gateway/internal/decode"
	"gateway/internal/event"
)

type tape struct {
	*recording
	follow bool
	input  *input
	reader *decode.Reader
	read   content
	// handed is ahead of what the engine has taken. atTop says that none of it is from this file.
	handed history
	atTop  bool

	// messages are those of the current record, from next on still to be handed out.
	messages []connectors.Message
	next     int
	events   []*event.Event // memory for the messages
	asides   []connectors.Fault
	// waiting says that the end was reached, and the file may have changed since.
	waiting bool
}

const warnEdited = "edited"

// open starts behind a place, or behind what has become of it in an edited file, or else at the top.
func (t *tape) open(after place) (err error) {
	defer func() {
		if err != nil {
			t.Close()
		}
	}()
	t.options.Health.Clear(warnEdited)
	found, err := t.windTo(after)
	if found || err != nil {
		return err
	}
	if after, err = t.findEdited(); err != nil {
		return err
	}
	if found, err = t.windTo(after); !found && err == nil {
		return t.open(after) // it has changed once more
	}
	if _, line := t.reader.Record(); after != 0 {
		t.options.Health.Warn(warnEdited, "%s has changed above line %d, where reading had stopped; only the rows below that are read", t.input.name, line+1)
	}
	return err
}

func (t *tape) rewind() error {
	in, err := openInput(t.path)
	if err != nil {
		return err
	}
	t.Close()
	t.input, t.read, t.messages, t.next = in, content{}, t.messages[:0], 0
	t.reader, err = decode.NewReader(in, t.settings, t.options)
	return err
}

// scan reads the file from its top until reached, which is given the content before each record, returns true.
func (t *tape) scan(reached func(before content) bool) (found bool, err error) {
	if err := t.rewind(); err != nil {
		return false, err
	}
	for ending := decode.Growing; ; {
		before := t.read
		switch err := t.readRecord(ending); {
		case errors.Is(err, io.EOF) && ending == decode.Growing:
			ending = decode.Resting
			if !t.follow {
				ending = decode.Final
			}
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil:
			return false, err
		case reached(before):
			return true, nil
		}
	}
}

// windTo decodes all that came before a place, which also teaches the reader what it knew then.
func (t *tape) windTo(goal place) (found bool, err error) {
	if t.atTop = goal == 0; t.atTop {
		return true, t.rewind()
	}
	return t.scan(func(before content) bool {
		switch text, _ := t.reader.Record(); {
		case t.read == goal.record():
			t.next = max(0, len(t.messages)-goal.toCome())
		case before.passes(goal.record(), text):
			t.messages = t.messages[:0]
			t.Reject(decode.Continued())
		default:
			return false
		}
		return true
	})
}

// findEdited returns the place of the last row that was read before, or 0 if this is another file.
func (t *tape) findEdited() (last place, err error) {
	if len(t.handed.last) == 0 {
		return 0, nil
	}
	s := search{history: &t.handed}
	_, err = t.scan(func(content) bool {
		for _, m := range t.messages {
			if t.next++; m.Event != nil && s.passes(m.Event) {
				if last = 0; s.isSameFile() {
					last = t.here()
				}
			}
		}
		return s.passed == len(t.handed.last)
	})
	return last, err
}

func (t *tape) readRecord(ending decode.Ending) error {
	t.messages, t.next, t.asides = t.messages[:0], 0, nil
	t.reader.Ending = ending
	err := t.reader.Next(t)
	switch {
	case errors.Is(err, io.EOF):
		return io.EOF
	case err != nil:
		return fmt.Errorf("%s: %w", t.input.name, err)
	}
	text, _ := t.reader.Record()
	t.read = t.read.with(text)
	return nil
}

func (t *tape) Next() (connectors.Message, error) {
	for t.next == len(t.messages) {
		if err := t.advance(); err != nil {
			return connectors.Message{}, err
		}
	}
	m := t.messages[t.next]
	t.next++
	m.Receipt = uint64(t.here())
	if t.atTop {
		t.atTop, t.handed = false, history{}
		t.markTop(t.here())
	}
	if t.follow {
		t.handed.add(m.Event)
	}
	return m, nil
}

// here is the place of the message before next.
func (t *tape) here() place { return t.read.place(len(t.messages) - t.next) }

// advance reads a record, or moves to the file that has taken this one's name.
func (t *tape) advance() error {
	if !t.follow {
		return t.readRecord(decode.Final)
	}
	if t.waiting {
		t.waiting = false
		t.input.look()
	}
	err := io.EOF
	if !t.input.rewritten {
		err = t.readRecord(t.input.ending())
	}
	if t.input.rewritten || t.input.replaced && errors.Is(err, io.EOF) {
		return t.open(t.read.place(0))
	}
	t.waiting = err != nil
	return err
}

func (t *tape) Close() error {
	if t.input == nil {
		return nil
	}
	return t.input.close()
}

// Progress returns how many bytes have been read, and how many there are, or 0 if that is not known.
func (t *tape) Progress() (read, size int64) { return t.input.offset, t.input.size }

func (t *tape) fault(reason, detail string) connectors.Fault {
	_, line := t.reader.Record()
	return connectors.Fault{Reason: reason, Detail: fmt.Sprintf("%s:%d: %s", t.input.name, line, detail)}
}

// The methods below are the reader's decode.Output.

func (t *tape) Event(e *event.Event) {
	for len(t.events) <= len(t.messages) {
		t.events = append(t.events, &event.Event{})
	}
	kept := t.events[len(t.messages)]
	kept.CopyFrom(e)
	t.messages, t.asides = append(t.messages, connectors.Message{Event: kept, Faults: t.asides}), nil
}

func (t *tape) Reject(reason, detail string) {
	text, _ := t.reader.Record()
	t.messages = append(t.messages, connectors.Message{Payload: text, Faults: []connectors.Fault{t.fault(reason, detail)}})
}

func (t *tape) SetAside(reason, detail string) { t.asides = append(t.asides, t.fault(reason, detail)) }
func (t *tape) Reply(string, []byte)           {}
