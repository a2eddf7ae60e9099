package operator

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"gateway/connectors/mqtt"
	"gateway/internal/remote"
	"gateway/internal/signature"
)

// KeptBundles is how many of a target's bundles stay on the broker, with their chunks.
const KeptBundles = 10

// Entry is an order that is retained on the broker. Its signature is not checked yet.
type Entry struct {
	remote.Order
	remote.Envelope
}

func parseEntry(payload []byte) (entry Entry, err error) {
	if entry.Envelope, err = remote.ParseEnvelope(payload); err != nil {
		return entry, err
	}
	if entry.Order, err = entry.Envelope.Order(); err != nil {
		return entry, err
	}
	return entry, entry.Check(remote.MaxBundleSize)
}

func (e Entry) topic() string { return e.To.Topic(remote.HistoryTopic, fmt.Sprint(e.Sequence)) }

func (e Entry) message(topic string) mqtt.Message {
	return mqtt.Message{Topic: topic, Payload: e.Payload(), Retained: true}
}

func (e Entry) sameFiles(other Entry) bool {
	return maps.EqualFunc(e.Files, other.Files, func(a, b remote.File) bool { return a.SHA256 == b.SHA256 })
}

// bundles lists those that were sent to the targets, newest first.
func (o *Operator) bundles(targets ...remote.Target) []Entry {
	o.mu.Lock()
	defer o.mu.Unlock()
	byID := map[string]Entry{}
	for _, entry := range o.orders {
		if entry.Kind() == remote.Desired && slices.Contains(targets, entry.To) {
			entry.Failed = entry.Failed || byID[entry.ID()].Failed
			byID[entry.ID()] = entry
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Entry) int { return cmp.Compare(b.Sequence, a.Sequence) })
}

// History lists the target's bundles, newest first. A box's include its groups'.
func (o *Operator) History() ([]Entry, error) {
	targets := []remote.Target{o.target}
	if _, isGroup := o.target.Group(); isGroup {
		return o.bundles(targets...), nil
	}
	var filters []string
	for _, box := range o.Boxes() {
		for _, name := range box.Groups {
			if group := remote.Group(name); group.Check() == nil {
				targets, filters = append(targets, group), append(filters, orderFilters(group)...)
			}
		}
	}
	err := o.conn.Follow(filters...)
	return slices.DeleteFunc(o.bundles(targets...), func(e Entry) bool {
		return e.Only != nil && !slices.Contains(e.Only, string(o.target))
	}), err
}

// Earlier chooses what to roll back to: the bundle with that sequence or, given 0, the last that
// differs from the newest and did not fail. Since it is to be signed anew, a trusted key must have signed it.
func (o *Operator) Earlier(sequence int64, trusted signature.Keys) (Entry, error) {
	history, err := o.History()
	if err != nil {
		return Entry{}, err
	}
	i := slices.IndexFunc(history, func(e Entry) bool {
		// A first stage stays in the history only if it has failed or was never seen to pass.
		return e.Sequence == sequence || sequence == 0 && !e.Failed && e.Only == nil && !e.sameFiles(history[0])
	})
	if i < 0 && sequence != 0 {
		return Entry{}, fmt.Errorf("the broker holds no bundle %d for %s; `gateway remote history` lists those that it does", sequence, o.target)
	} else if i < 0 {
		return Entry{}, fmt.Errorf("the broker holds no earlier bundle for %s that worked; push the folder that you want back", o.target)
	}
	if _, err = history[i].Verify(trusted); errors.Is(err, signature.ErrUnknownKey) {
		err = fmt.Errorf("%w; if that is a colleague's, name its .pub file with --trust", err)
	}
	if err != nil {
		return Entry{}, fmt.Errorf("bundle %d will not be signed again: %w", history[i].Sequence, err)
	}
	return history[i], nil
}

// Download fetches a bundle's files.
func (o *Operator) Download(entry Entry) (Bundle, error) {
	bundle := Bundle{}
	for name, file := range entry.Files {
		var err error
		if bundle[name], err = file.Content(o.conn.ChunksOf(entry.To)); err != nil {
			return nil, fmt.Errorf("bundle %d: %s: %w", entry.Sequence, name, err)
		}
	}
	return bundle, nil
}

// nextSequence is the time in seconds, unless something is ahead of it, so that no two operators need to agree.
// What is not signed counts only if it is plausible, or one rogue box could use up the whole fleet's numbers.
func (o *Operator) nextSequence(trusted signature.Keys) int64 {
	const year = 365 * 24 * 3600
	now := time.Now().Unix()
	next := now
	consider := func(sequence int64, signed bool) {
		if signed || sequence < now+year {
			next = max(next, sequence+1)
		}
	}
	for _, box := range o.Boxes() {
		consider(box.Sequence, false)
		for _, result := range []*remote.Result{box.Change, box.Update, box.Result} {
			if result != nil {
				consider(result.Sequence, false)
				consider(result.Running.Bundle, false)
			}
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, entry := range o.orders {
		_, err := entry.Verify(trusted)
		consider(entry.Sequence, err == nil)
	}
	return next
}

// chunkNames lists the chunks of bundles, as far as the broker still has their lists. known saves fetching those.
func (o *Operator) chunkNames(entries []Entry, known remote.Chunks) map[string]bool {
	names, seen := map[string]bool{}, map[string]bool{}
	for _, entry := range entries {
		for _, file := range entry.Files {
			if key := fmt.Sprint(file); !seen[key] {
				seen[key] = true
				content, lists, _ := known.Names(file, o.conn.ChunksOf(entry.To))
				for _, hash := range slices.Concat(content, lists) {
					names[hash] = true
				}
			}
		}
	}
	return names
}

// prune deletes the oldest bundles and the chunks that only they need. The desired one stays, however many have failed since.
func (o *Operator) prune(known remote.Chunks) error {
	o.mu.Lock()
	desired := o.orders[o.target.Topic(remote.Desired)].Sequence
	o.mu.Unlock()
	var kept, expired []Entry
	for i, entry := range o.bundles(o.target) {
		if i < KeptBundles || entry.Sequence == desired {
			kept = append(kept, entry)
		} else {
			expired = append(expired, entry)
		}
	}
	if expired == nil {
		return nil
	}
	var deletions []mqtt.Message
	for _, entry := range expired {
		deletions = append(deletions, deletion(entry.topic()))
	}
	needed := o.chunkNames(kept, known)
	for hash := range o.chunkNames(expired, known) {
		if !needed[hash] {
			deletions = append(deletions, deletion(o.target.Topic(remote.ChunksTopic, hash)))
		}
	}
	return o.conn.Publish(deletions...)
}

func deletion(topic string) mqtt.Message { return mqtt.Message{Topic: topic, Retained: true} }
