package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"gateway/buffer"
	"gateway/internal/spec"
)

const (
	// The buffer leaves a fifth of the space that it could have to others, or with a quota of its own, no more than reserve.
	reserveShare = 5
	reserve      = 64 << 20
	// A quota holds at least so many files, so that delivering or dropping one makes only a small step.
	segmentsInQuota = 32
	leastSegment    = 64 << 10
	// Rejected events may take a tenth of the quota, and so may damaged files.
	asideShare = 10
	// What all sinks get of one batch is a still smaller step.
	batchesInQuota = 64
	// A warning comes when the buffer is half full, or will be full within a day.
	earlyWarning = 24 * time.Hour
	// The growth is measured over at least and at most so long.
	shortestMeasure, longestMeasure = 5 * time.Second, 20 * time.Minute
)

// Disk is how the buffer stands on disk, in bytes.
type Disk struct {
	Used  int64 `json:"used"`
	Quota int64 `json:"quota"`
	// Lasts is the seconds until the buffer is full, if it is growing.
	Lasts float64 `json:"lasts,omitempty"`
}

// disk is what the engine knows of the room for the buffer.
type disk struct {
	Disk
	// full pauses the intake.
	full bool
	// ownQuota says that the setting is what limits the buffer, and not the free space.
	ownQuota bool
	// refused is the part of Used that rejected events take.
	refused int64
	// The growth is measured from a time at which so much was used.
	since     time.Duration
	usedSince int64
}

// reviewDisk works out the quota, which follows the free space, and warns.
func (e *Engine) reviewDisk(now time.Duration) {
	d, warnings := &e.disk, e.health.Part(ownPart)
	if free, err := e.buffer.Free(); err == nil {
		available := e.buffer.Size() + e.refused.size() + free
		if d.Quota = available - available/reserveShare; e.cfg.Buffer.Quota > 0 {
			d.Quota = min(int64(e.cfg.Buffer.Quota), max(d.Quota, available-reserve))
		}
		e.buffer.SegmentSize = min(max(d.Quota/segmentsInQuota, leastSegment), buffer.LargestSegment)
		e.intake.mostBytes.Store(min(d.Quota/batchesInQuota/int64(max(1, len(e.sinks))), limitBytes))
		d.ownQuota = d.Quota == int64(e.cfg.Buffer.Quota)
	}
	e.refused.limit(d.Quota/asideShare, e.buffer.SegmentSize)
	d.refused = e.refused.size()
	e.reviewDamaged()
	e.checkRoom()
	d.measure(now, slices.ContainsFunc(e.sinks, func(s *sink) bool { return !s.connected.Load() }) || d.Used-d.refused > 3*e.buffer.SegmentSize+e.margin())

	lasts := time.Duration(min(d.Lasts, spec.MaxDuration.Seconds()) * float64(time.Second))
	if soon := lasts > 0 && lasts < earlyWarning; d.full || !soon && d.Used <= d.Quota/2 {
		warnings.Clear("filling up")
	} else if lasts > 0 {
		warnings.Warn("filling up", "%s, and at this rate will be full in %v; %s", d, lasts.Round(time.Second), e.cure())
	} else {
		warnings.Warn("filling up", "%s; %s", d, e.cure())
	}
	if d.Used <= d.Quota/2 {
		warnings.Clear("dropping")
	}
}

func (e *Engine) reviewDamaged() {
	warnings := e.health.Part(ownPart)
	if damaged := e.buffer.TrimDamaged(e.disk.Quota / asideShare); len(damaged) > 0 {
		warnings.Warn("damaged", "what these damaged files held is lost, and they were set aside: %s; check the storage, and delete them to clear this warning",
			strings.Join(damaged, ", "))
	} else {
		warnings.Clear("damaged")
	}
}

// cure says how to make room.
func (e *Engine) cure() string {
	room := "free some space on the disk"
	if e.disk.ownQuota {
		room = "raise buffer.quota"
	}
	if slices.ContainsFunc(e.buffer.Streams(), func(name string) bool { return name != stateStream }) {
		return "bring back the sinks that are behind, or " + room
	}
	return room
}

func (d *disk) String() string {
	return fmt.Sprintf("the buffer holds %s of its %s", humanize.Bytes(uint64(d.Used)), humanize.Bytes(uint64(d.Quota)))
}

// measure estimates how long the room lasts. Without a backlog, files only come and go.
func (d *disk) measure(now time.Duration, backlog bool) {
	span, growth := now-d.since, d.Used-d.usedSince
	switch d.Lasts = 0; {
	case !backlog || growth < 0 || d.since == 0:
		d.since, d.usedSince = now, d.Used
	case span >= shortestMeasure && growth > 0:
		d.Lasts = max(1, float64(d.Quota-d.Used)/float64(growth)*span.Seconds())
		if span > longestMeasure {
			d.since, d.usedSince = now-span/2, d.Used-growth/2
		}
	}
}

// margin is the room that is kept for the next commit, and for those that record deliveries while the intake is paused.
func (e *Engine) margin() int64 {
	return 4*e.buffer.SegmentSize + 2*e.intake.mostBytes.Load()*int64(len(e.sinks)) + int64(e.committer.snapshot)
}

// checkRoom pauses or resumes the intake, or drops the oldest events if that is the user's choice.
func (e *Engine) checkRoom() {
	d, warnings := &e.disk, e.health.Part(ownPart)
	d.Used = e.buffer.Size() + d.refused
	wasFull := d.full
	d.full = d.Used+e.margin() > d.Quota
	switch {
	case e.committer.failed != nil && !d.full:
	case !d.full:
		warnings.Clear("full")
		e.endGap()
	case e.committer.failed == nil && e.shedJournal():
	case e.cfg.Buffer.WhenFull == "drop_oldest" && e.dropOldest():
		warnings.Warn("dropping", "the buffer is full, so the oldest undelivered events are deleted, as when_full says; %s", e.cure())
	case e.committer.failed == nil:
		warnings.Warn("full", "intake is paused, because %s; nothing acknowledged is lost, but sources keep only so much; %s", d, e.cure())
		e.noteGap("the buffer was full")
	}
	if wasFull && !d.full {
		e.intake.signal()
	}
}

// shedJournal asks for a snapshot if that may free files, and reports whether it did. Nothing else would while the intake is paused.
func (e *Engine) shedJournal() bool {
	c := &e.committer
	if int64(c.journalled+c.written) <= e.buffer.SegmentSize || !e.buffer.NeedsOlderFiles(stateStream) {
		return false
	}
	e.journal.abandon()
	c.soon = true
	return true
}

// dropOldest gives up the oldest file of undelivered events, and reports whether there was one.
func (e *Engine) dropOldest() bool {
	positions, err := e.buffer.PastOldest(stateStream)
	if err != nil || len(positions) == 0 {
		return false
	}
	for stream, position := range positions {
		e.skip(stream, position, "buffer full")
	}
	if e.committer.failed != nil {
		e.buffer.Release(e.positions()) // the commit needs the room first
	}
	if e.buffer.NeedsOlderFiles(stateStream) {
		e.journal.abandon()
	}
	return true
}
