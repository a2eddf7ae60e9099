package decode

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// rebirthEvery keeps a node that does not answer from being asked with each of its messages.
	rebirthEvery = 10 * time.Second
	warnRebirth  = "no rebirth"
	// unnumbered stands for a seq or bdSeq that is not known.
	unnumbered = -1
	seqRange   = 256
)

// Interrupted says that messages may have been missed, as between two connections.
func (d *Decoder) Interrupted() {
	if d.Stateful() {
		for _, node := range d.sparkplug.nodes {
			node.interrupted, node.asked, node.unanswered = true, 0, false
		}
	}
}

// showsAllOf reports whether the topics bring all that a node numbers. If not, gaps are to be expected.
func (t *topics) showsAllOf(a *address) bool {
	for _, kind := range []string{"NBIRTH", "NDATA", "DBIRTH", "DDATA", "DDEATH"} {
		levels := []string{sparkplugNamespace, a.group, kind, a.node}
		if kind[0] == 'D' {
			levels = append(levels, "+")
		}
		if !slices.ContainsFunc(t.patterns, func(p pattern) bool { return p.share == "" && p.matches(levels) }) {
			return false
		}
	}
	return true
}

// followSession forgets the births that may no longer hold: after a death, and
// after a gap in the node's numbers, which may hide a birth with other aliases.
func (r *sparkplugRun) followSession(payload []byte) {
	node := r.edge
	if r.learning {
		node.unanswered = false
		if r.sparkplug.silent == r.id {
			r.health.Clear(warnRebirth)
		}
	}
	switch r.kind {
	case "NBIRTH":
		node.bdSeq = bdSeqOf(payload)
	case "NDEATH":
		// A broker may send the will of an old connection after the birth of a new one.
		if died := bdSeqOf(payload); died == node.bdSeq || died == unnumbered || node.bdSeq == unnumbered {
			r.doubt("")
		}
		return
	default:
		// Some senders do not count, and a broker may repeat a message.
		gap := r.seq != unnumbered && node.seq != unnumbered && r.seq != node.seq && r.seq != (node.seq+1)%seqRange
		if gap && (node.interrupted || r.complete) {
			r.doubt("")
		}
		if r.kind == "DDEATH" {
			r.doubt(r.device)
		}
		// The numbers wrap, so one interruption in 256 leaves no gap.
		r.wantsBirth = node.interrupted && !r.settings.TrustAliases && node.hasAliases()
	}
	node.seq, node.interrupted = r.seq, false
}

func (r *sparkplugRun) doubt(device string) {
	if !r.settings.TrustAliases {
		r.sparkplug.forget(r.edge, device)
	}
}

// bdSeqOf returns the number that a node's birth and its death share.
func bdSeqOf(payload []byte) int64 {
	for w := (wire{rest: payload}); w.next(); {
		if w.number == payloadMetric {
			if m, _ := parseMetric(w.bytes); string(m.name) == "bdSeq" {
				return int64(m.bits)
			}
		}
	}
	return unnumbered
}

func (r *sparkplugRun) askForRebirth() {
	node, now := r.edge, r.times.near
	if node.asked != 0 && time.Duration(now-node.asked).Abs() < rebirthEvery {
		return
	}
	topic := strings.Join([]string{sparkplugNamespace, r.group, "NCMD", r.node}, "/")
	if node.unanswered {
		r.sparkplug.silent = r.id
		r.health.Warn(warnRebirth, "%s has not answered a rebirth request, so values are being set aside; let the gateway publish to %s "+
			"and subscribe to births, or set `trust_aliases: true` if its aliases never change", r.id, topic)
	}
	node.asked, node.unanswered = now, true
	number := func(message []byte, field protowire.Number, value uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(message, field, protowire.VarintType), value)
	}
	metric := protowire.AppendString(protowire.AppendTag(nil, metricName, protowire.BytesType), "Node Control/Rebirth")
	metric = number(number(number(metric, metricTimestamp, uint64(now/1e6)), metricType, typeBoolean), metricBoolean, 1)
	command := protowire.AppendTag(number(nil, payloadTimestamp, uint64(now/1e6)), payloadMetric, protowire.BytesType)
	r.out.Reply(topic, protowire.AppendBytes(command, metric))
}
