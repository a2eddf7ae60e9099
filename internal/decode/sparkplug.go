package decode

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strconv"

	"gateway/internal/event"
)

const (
	sparkplugNamespace = "spBv1.0"
	compressedUUID     = "SPBV1.0_COMPRESSED"
)

// address is what a topic spBv1.0/GROUP/KIND/NODE[/DEVICE] says.
type address struct {
	group, kind, node, device string
	// id stands for the edge node.
	id string
	// complete says that the source gets all of that node's messages.
	complete bool
}

func parseAddress(levels []string) *address {
	if len(levels) < 3 || levels[1] == "STATE" {
		return &address{kind: "STATE"}
	}
	if len(levels) != 4 && len(levels) != 5 {
		return &address{}
	}
	a := &address{group: levels[1], kind: levels[2], node: levels[3], id: levels[1] + "/" + levels[3]}
	if len(levels) == 5 {
		a.device = levels[4]
	}
	return a
}

// sparkplugRun is the decoding of one Sparkplug B payload.
type sparkplugRun struct {
	*Decoder
	*address
	edge *edgeNode
	seq  int64
	// born is the device's birth, if it is known; learning says that this is it.
	born     *birth
	learning bool
	// sent is the payload's time, and at that of the open event, in milliseconds.
	sent, at   uint64
	open       bool
	wantsBirth bool
}

func (d *Decoder) sparkplugMessage(payload []byte) error {
	run := sparkplugRun{Decoder: d, address: d.topic.address, seq: unnumbered}
	switch run.kind {
	case "NBIRTH", "DBIRTH":
		run.learning = true
	case "NDATA", "DDATA", "NDEATH", "DDEATH":
	case "NCMD", "DCMD", "STATE":
		return nil
	default:
		return faultf(reasonMalformed, "%s is no Sparkplug B topic such as spBv1.0/GROUP/DDATA/NODE/DEVICE", d.topic.text)
	}
	run.edge = d.sparkplug.node(run.id)
	if run.learning {
		d.sparkplug.forget(run.edge, run.device) // even if this birth cannot be read
	}
	payload, err := run.unwrap(payload, true)
	if err != nil {
		return err
	}
	if run.followSession(payload); run.kind != "NDEATH" && run.kind != "DDEATH" {
		err = run.read(payload)
	}
	if run.wantsBirth {
		run.askForRebirth()
	}
	return err
}

// read emits the metrics of a birth or of data.
func (r *sparkplugRun) read(payload []byte) error {
	if r.born = r.edge.devices[r.device]; r.learning {
		r.born = newBirth()
	}
	r.path = r.path[:0]
	err := r.metrics(payload, 0)
	if r.learning && !r.sparkplug.remember(r.id, r.device, r.born) {
		r.health.Warn("too many metrics", "the aliases of further Sparkplug devices are not kept; the limit is %d metrics", maxMetrics)
	}
	if err != nil {
		return err
	}
	return r.close()
}

// unwrap checks a payload, notes its time, and returns the one inside it if it is compressed.
func (r *sparkplugRun) unwrap(payload []byte, mayBeCompressed bool) ([]byte, error) {
	var body []byte
	compressed, w := false, wire{rest: payload}
	for w.next() {
		switch w.number {
		case payloadTimestamp:
			r.sent = w.bits
		case payloadSeq:
			r.seq = int64(w.bits % seqRange)
		case payloadUUID:
			compressed = mayBeCompressed && string(w.bytes) == compressedUUID
		case payloadBody:
			body = w.bytes
		}
	}
	switch {
	case w.broken && len(payload) > 0 && payload[0] == '{':
		return nil, r.mismatch("JSON", formatJSON)
	case w.broken:
		return nil, r.notSparkplug()
	case !compressed:
		return payload, nil
	}
	var in io.Reader
	var err error
	if bytes.HasPrefix(body, []byte{0x1f, 0x8b}) {
		in, err = gzip.NewReader(bytes.NewReader(body))
	} else {
		in, err = zlib.NewReader(bytes.NewReader(body))
	}
	if err == nil {
		payload, err = io.ReadAll(io.LimitReader(in, MaxMessageSize+1))
	}
	switch {
	case err != nil:
		return nil, faultf(reasonMalformed, "the compressed payload on %s is broken: %v", r.topic.text, err)
	case len(payload) > MaxMessageSize:
		return nil, errTooLong
	}
	return r.unwrap(payload, false)
}

func (r *sparkplugRun) notSparkplug() error {
	return faultf(reasonMalformed, "the message on %s is no Sparkplug B payload", r.topic.text)
}

// metrics reads the metrics of a payload, or of the template that r.path names.
func (r *sparkplugRun) metrics(message []byte, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	base, w := len(r.path), wire{rest: message}
	for w.next() {
		if w.number != payloadMetric {
			continue
		}
		m, ok := parseMetric(w.bytes)
		if !ok {
			return r.notSparkplug()
		}
		r.path = r.path[:base]
		if err := r.metric(&m, depth); err != nil {
			return err
		}
	}
	if w.broken {
		return r.notSparkplug()
	}
	return nil
}

// identify completes r.path with the metric's name, and reports whether that is known.
func (r *sparkplugRun) identify(m *metric) bool {
	switch {
	case len(m.name) == 0:
		name, known := "", false
		if r.born != nil && m.hasAlias {
			name, known = r.born.names[m.alias]
		}
		r.path = append(r.path[:0], name...)
		return known
	case len(r.path) > 0:
		r.path = append(r.path, '.')
	}
	if r.path = append(r.path, m.name...); r.learning && len(r.path) <= maxName {
		name := string(r.path)
		if r.born.types[name] = m.dataType; m.hasAlias {
			r.born.names[m.alias] = name
		}
	}
	return true
}

func (r *sparkplugRun) metric(m *metric, depth int) error {
	if m.isDefinition() {
		return nil
	}
	base := len(r.path)
	named := r.identify(m)
	switch {
	case len(r.path) > maxName:
		return errNameTooLong
	case string(r.path) == "bdSeq" || bytes.HasPrefix(r.path, []byte("Node Control/")) || bytes.HasPrefix(r.path, []byte("Device Control/")):
		return nil
	}
	if depth == 0 {
		if err := r.openAt(cmp.Or(m.timestamp, r.sent)); err != nil {
			return err
		}
	}
	if m.dataType == 0 && r.born != nil {
		m.dataType = r.born.types[string(r.path)]
	}
	switch {
	case !named && base > 0:
		return r.notSparkplug()
	case !named:
		r.wantsBirth = true
		r.setAside(reasonUnknownAlias, "no birth has named the alias %d on %s, or a newer birth may have been missed; a rebirth is requested", m.alias, r.topic.text)
	case m.quality() != goodQuality:
		r.setAside(reasonBadStatus, "%s has the quality %d", r.path, int32(m.quality()))
	case m.isNull || m.holder == 0:
	case m.holder == metricTemplate:
		return r.metrics(m.bytes, depth+1)
	default:
		r.add(m)
	}
	if r.values++; len(r.event.Fields) > maxFields || r.values > maxValues {
		return r.withinLimits()
	}
	return nil
}

func (r *sparkplugRun) add(m *metric) {
	c := r.column(r.path)
	switch isInteger := m.holder == metricInt || m.holder == metricLong; {
	case isInteger && m.dataType == 0 && m.bits > 127:
		// Without its type, 200 could as well be −56.
		r.wantsBirth = true
		r.setAside(reasonUnknownAlias, "no birth has given the type of %s on %s; a rebirth is requested", c.path, r.topic.text)
	case m.holder <= metricBoolean:
		r.typed(c, m.scalar())
	case m.holder == metricString:
		r.text(c, m.bytes)
	default:
		items, ok := unpack(m.bytes, m.dataType)
		switch r.values += len(items); {
		case !ok || m.holder != metricBytes:
			r.setAside(reasonWrongType, "%s has the Sparkplug type %d; data sets, files and raw bytes cannot be values", c.path, m.dataType)
		case c.role == asList:
			r.put(c, event.List(items))
		default:
			base := len(r.path)
			for i, item := range items[:min(len(items), maxFields+1)] {
				r.path = strconv.AppendInt(append(r.path[:base], '.'), int64(i), 10)
				r.typed(r.column(r.path), item)
			}
		}
	}
}

// openAt makes the open event one of the given time, so that metrics in a row that share their time share an event.
func (r *sparkplugRun) openAt(milliseconds uint64) error {
	if r.open && r.at == milliseconds {
		return nil
	}
	if err := r.close(); err != nil {
		return err
	}
	r.begin()
	for _, tag := range [...][2]string{{"group", r.group}, {"node", r.node}, {"device", r.device}} {
		if tag[1] != "" {
			r.tag(r.named(tag[0]), tag[1])
		}
	}
	r.open, r.at, r.leaves = true, milliseconds, len(r.event.Fields)
	if milliseconds != 0 {
		r.timeText = strconv.AppendUint(r.timeText, milliseconds, 10)
	}
	return nil
}

// close emits the open event, unless it has nothing but its tags.
func (r *sparkplugRun) close() error {
	wasOpen := r.open
	switch r.open = false; {
	case !wasOpen:
	case len(r.event.Fields) > r.leaves:
		return r.emit()
	case len(r.asides) > 0:
		r.events++
		r.reject(r.asides[0])
		r.asides = r.asides[1:]
		r.reportAsides()
	}
	return r.withinLimits()
}
