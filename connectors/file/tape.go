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

	// messages are those of the current record, from next on still to be handed out.
	messages []connectors.Message
	next     int
	events   []*event.Event // memory for the messages
	asides   []connectors.Fault
	// waiting says that the end was reached, and the file may have changed since.
	waiting bool
}

// open starts behind a place, or at the top if the file does not hold it.
func (t *tape) open(after place) error {
	in, err := openInput(t.path)
	if err != nil {
		return err
	}
	t.Close()
	t.input, t.read, t.messages, t.next = in, content{}, t.messages[:0], 0
	if t.reader, err = decode.NewReader(in, t.settings, t.options); err != nil || after == 0 {
		return err
	}
	found, err := t.windTo(after)
	switch {
	case err != nil:
		t.Close()
		return err
	case !found:
		return t.open(0)
	}
	return nil
}

// windTo decodes all that came before a place, which also teaches the reader what it knew then.
func (t *tape) windTo(goal place) (found bool, err error) {
	for ending := decode.Growing; ; {
		before := t.read
		err := t.readRecord(ending)
		text, _ := t.reader.Record()
		switch {
		case errors.Is(err, io.EOF) && ending == decode.Growing:
			ending = decode.Resting
			if !t.follow {
				ending = decode.Final
			}
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil:
			return false, err
		case t.read == goal.record():
			t.next = max(0, len(t.messages)-goal.toCome())
			return true, nil
		case before.passes(goal.record(), text):
			t.messages = t.messages[:0]
			t.Reject(decode.Continued())
			return true, nil
		}
	}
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
	m.Receipt = uint64(t.read.place(len(t.messages) - t.next))
	return m, nil
}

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
