package cep

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"gateway/cep/timeline"
	"gateway/internal/codec"
	"gateway/internal/event"
	"gateway/internal/ledger"
	"gateway/internal/spec"
	"gateway/processing"
	"gateway/processing/expr"
)

// Join describes the `join` step.
var Join = spec.Describe(spec.About{
	Name:    "join",
	Doc:     "Gives one event for each pair of an event and one of another stream that lies near it in time.",
	Example: "join: {with: inspections, by: product, between: [0s, 10m], as: check, where: check.passed == false}",
}, newJoin)

type joinSettings struct {
	With    string          `setting:"with,required" doc:"The other source or pipeline. It may be this pipeline's own input."`
	Between []time.Duration `setting:"between,required" min:"-3660d" max:"3660d" doc:"The least and greatest time of the other event less this one's, both included."`
	Where   spec.Expr       `setting:"where" doc:"A condition on the pair."`
	As      string          `setting:"as" doc:"The prefix of the other event's fields; by default the other stream's name."`
	Wait    time.Duration   `setting:"wait" default:"5s" min:"0" max:"3660d" doc:"How far out of order either stream's events may be."`
	processing.By
}

// join holds each event until all its partners must have come, so that pairs leave in the order of time.
// It is the timeline of this side's events, and has a second for the other's.
type join struct {
	*timeline.Timeline[waiting]
	others      *timeline.Timeline[waiting]
	env         *processing.Env
	with        string
	least, most int64
	where       expr.Eval
	// needs are the fields that are read from the other side's events.
	needs [][]event.Name

	unmatched, matched, pairs *ledger.Counter

	prefix   string
	prefixed map[event.Name]*event.Slot
	pool     timeline.Pool
	pair     event.Event
	partner  *event.Event
}

type joinKey = timeline.Key[waiting]

type waiting struct {
	sorting
	// since is Clock.Live at the key's first event, plus one.
	since time.Duration
}

func newJoin(s *joinSettings, env *processing.Env) (processing.Step, error) {
	j := &join{
		env: env, with: s.With, unmatched: env.Dropped("no partner"), matched: env.Folded(), pairs: env.Made(),
		prefix: cmp.Or(s.As, s.With) + ".", prefixed: map[event.Name]*event.Slot{},
	}
	options := timeline.Options[waiting]{By: s.By.By, Wait: s.Wait, Cure: waitCure}
	j.Timeline, j.others = timeline.New(env, ownSide{joinSide{join: j}}, options), timeline.New(env, otherSide{joinSide{join: j}}, options)
	j.others.Keys().Reject = env.SetAside
	for _, name := range s.By.By {
		j.needOther(name)
	}
	var err error
	if s.Where != "" {
		j.where, err = env.CompileWith("where", s.Where, j.otherField)
	}
	if len(s.Between) != 2 || s.Between[0] > s.Between[1] {
		return j, errors.Join(err, spec.Errorf("between", "between takes two durations, the smaller first, such as [-5m, 0s]"))
	}
	j.least, j.most = int64(s.Between[0]), int64(s.Between[1])
	return j, err
}

// otherField reads a prefixed field straight from the partner, so that a pair is built only if it is wanted.
func (j *join) otherField(name string) expr.Eval {
	name, isOthers := strings.CutPrefix(name, j.prefix)
	if !isOthers {
		return nil
	}
	if name == "time" {
		return func(*event.Event) event.Value { return event.Time(j.partner.Time) }
	}
	slot := j.needOther(name)
	return func(*event.Event) event.Value { return slot.Get(j.partner) }
}

func (j *join) needOther(name string) event.Slot {
	slot := event.NewSlot(name)
	j.needs = append(j.needs, []event.Name{slot.Name})
	return slot
}

// markOf returns how far the opposite side of a key has come. A side that has
// never been heard of is waited for only briefly, and then taken to be at assumed.
func (j *join) markOf(opposite *timeline.Timeline[waiting], k *joinKey, assumed int64) int64 {
	if mark, known := opposite.MarkOf(k.ID); known {
		return mark
	}
	if j.env.Clock.Live-k.State.Data.since < j.Wait {
		return timeline.Always
	}
	return assumed
}

func (j *join) emitPairs(k *joinKey, own *event.Event) {
	matched := false
	if other := j.others.Keys().Lookup(k.ID); other != nil {
		for _, partner := range other.State.Data.queue.After(own.Time + j.least - 1) {
			if partner.At > own.Time+j.most {
				break
			}
			if j.partner = partner.Event; j.where == nil || j.where(own).True() {
				matched = true
				j.emit(own)
			}
		}
	}
	if matched {
		j.matched.N++
	} else {
		j.unmatched.N++
	}
}

const maxPrefixed = 10_000

func (j *join) emit(own *event.Event) {
	j.pair.CopyFrom(own)
	j.Keys().Tag(&j.pair)
	for _, field := range j.partner.Fields {
		slot := j.prefixed[field.Name]
		if slot == nil {
			if len(j.prefixed) == maxPrefixed {
				clear(j.prefixed)
			}
			slot = new(event.NewSlot(j.prefix + field.Name.String()))
			j.prefixed[field.Name] = slot
		}
		if field.Name = slot.Name; slot.Find(&j.pair) == nil {
			j.pair.Fields = append(j.pair.Fields, field)
		} else {
			slot.Set(&j.pair, field.Value)
		}
	}
	j.pairs.N++
	j.env.Next.Event(&j.pair)
}

// joinSide is what the handlers of both sides share.
type joinSide struct {
	*join
	timeline.Instant
}

// Accept implements timeline.Handler.
func (s joinSide) Accept(k *joinKey, e *event.Event, at int64) {
	data := &k.State.Data
	data.since = cmp.Or(data.since, s.env.Clock.Live+1)
	data.queue.Push(&s.pool, at, e)
}

// Holds implements timeline.Handler.
func (joinSide) Holds(k *joinKey) (earliest int64, holds bool) { return k.State.Data.holds() }

// Count implements timeline.Handler.
func (joinSide) Count(k *joinKey) (items, events int) { return k.State.Data.count() }

// SaveKey implements timeline.Handler.
func (joinSide) SaveKey(k *joinKey, w *codec.Writer, events *event.Encoder) {
	w.Int(int64(k.State.Data.since))
	k.State.Data.save(w, events)
}

// LoadKey implements timeline.Handler.
func (joinSide) LoadKey(k *joinKey, r *codec.Reader, events *event.Decoder) {
	k.State.Data.since = time.Duration(r.Int())
	k.State.Data.load(r, events)
}

// ownSide holds events until the other side has passed them.
type ownSide struct{ joinSide }

// Floor implements timeline.Handler.
func (ownSide) Floor(_ *joinKey, mark int64) int64 { return mark }

// Due implements timeline.Handler.
func (ownSide) Due(k *joinKey) int64 { return k.State.Data.queue.Due() }

// Advance implements timeline.Handler.
func (s ownSide) Advance(k *joinKey, mark int64) {
	passed := s.markOf(s.others, k, mark)
	if passed != timeline.Always {
		passed -= s.most + 1
	}
	s.release(k, min(mark, passed))
}

// Flush implements timeline.Handler.
func (s ownSide) Flush(k *joinKey) {
	s.release(k, timeline.Never)
	k.State.Data.hasReleased = false
}

func (j *join) release(k *joinKey, mark int64) {
	for queue := &k.State.Data.queue; queue.Ready(mark); {
		own := queue.Pop(&j.pool)
		k.State.Closed = max(k.State.Closed, own.At)
		k.State.Data.released, k.State.Data.hasReleased = own.At, true
		j.emitPairs(k, own.Event)
	}
}

// otherSide holds events for as long as one of this side may still pair with them.
type otherSide struct{ joinSide }

// Accept implements timeline.Handler.
func (s otherSide) Accept(k *joinKey, e *event.Event, at int64) {
	if own := s.Keys().Lookup(k.ID); own != nil && own.State.Data.hasReleased && at <= own.State.Data.released+s.most {
		s.env.SetAside("late", "it came too late for some of its pairs, and counts for the rest; "+s.Cure, e)
	}
	s.joinSide.Accept(k, e, at)
}

// needed returns the time of the earliest event that can still find a partner.
func (s otherSide) needed(k *joinKey, mark int64) int64 {
	mark = s.markOf(s.Timeline, k, mark)
	if own := s.Keys().Lookup(k.ID); own != nil {
		mark = min(mark, own.State.Data.queue.Next())
	}
	if mark == timeline.Always {
		return mark
	}
	return mark + s.least
}

// Floor implements timeline.Handler.
func (s otherSide) Floor(k *joinKey, mark int64) int64 { return min(mark, s.needed(k, mark)) }

// Due implements timeline.Handler.
func (s otherSide) Due(k *joinKey) int64 {
	due := k.State.Data.queue.Due()
	if due == timeline.Never || due == timeline.Always {
		return due
	}
	return due - s.least + 1
}

// Advance implements timeline.Handler.
func (s otherSide) Advance(k *joinKey, mark int64) {
	queue, needed, own := &k.State.Data.queue, s.needed(k, mark), s.Keys().Lookup(k.ID)
	for queue.Next() < needed || queue.Len() > timeline.MaxQueued {
		oldest := queue.Pop(&s.pool)
		if oldest.At >= needed && oldest.At-s.least >= mark {
			s.env.SetAside("window full", fmt.Sprintf("the join keeps its limit of %d events for this key; make `between` narrower", timeline.MaxQueued), oldest.Event)
		} else if own != nil {
			own.State.Closed = max(own.State.Closed, oldest.At-s.least+1)
		}
	}
}

// Flush implements timeline.Handler.
func (s otherSide) Flush(k *joinKey) {
	if own := s.Keys().Lookup(k.ID); own != nil {
		ownSide(s).Flush(own)
	}
	k.State.Data.queue = timeline.Queue{}
}

// otherInput is the step that takes the other stream.
type otherInput struct{ join *join }

func (in otherInput) Event(e *event.Event) {
	own := in.join.Keys().Find(e)
	if in.join.others.Event(e); own != nil {
		in.join.Settle(own)
	}
}

func (in otherInput) Progress(p processing.Progress) { in.join.others.Progress(p) }

func (in otherInput) Follow(complete bool) { in.join.others.Follow(complete) }

// Sides names the other stream.
func (j *join) Sides() []processing.Side {
	return []processing.Side{{Setting: "with", Stream: j.with, Step: otherInput{j}, Timed: true, Needs: j.needs}}
}

// Tick moves the time of both sides' quiet keys.
func (j *join) Tick() {
	j.others.Tick()
	j.Timeline.Tick()
}

// End emits all pairs that are left.
func (j *join) End() {
	j.others.EndDoubts()
	j.Timeline.End()
}

// Held tells how much the step holds.
func (j *join) Held() processing.Held {
	own, others := j.Timeline.Held(), j.others.Held()
	return processing.Held{Keys: max(own.Keys, others.Keys), Items: own.Items + others.Items, Events: own.Events}
}

// Save writes the state.
func (j *join) Save(w *codec.Writer) {
	j.Timeline.Save(w)
	j.others.Save(w)
}

// Load restores what Save wrote.
func (j *join) Load(r *codec.Reader) {
	j.Timeline.Load(r)
	j.others.Load(r)
}
