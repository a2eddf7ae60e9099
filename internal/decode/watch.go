package decode

import (
	"fmt"
	"time"

	"gateway/internal/event"
	"gateway/internal/suggest"
)

// The codes of the warnings about live times.
const (
	warnZone      = "time zone"
	warnDateOrder = "date order"
	warnNoTime    = "no time field"
)

const (
	// offTolerance is how close to whole hours a difference must be to look like a zone.
	offTolerance = 2 * time.Minute
	// offMemory is how long the warning outlasts the last such message.
	offMemory = 10 * time.Minute
	// patience is how many messages may lack the time field before that looks like a typing mistake.
	patience = 10
)

// clockWatch compares live times with their arrival. It only warns, so it is not saved.
type clockWatch struct {
	off         time.Duration // the whole hours by which times have been off
	since, last int64         // the arrivals of the first and last such message
	warned      bool

	untimed              int
	everTimed, toldOrder bool
}

func (b *builder) watchClock() {
	w, arrival := &b.watch, b.times.near
	if b.event.Time == event.NoTime {
		if !w.everTimed && b.settings.Time != "" {
			if w.untimed++; w.untimed == patience {
				b.health.Warn(warnNoTime, "messages get their time of arrival, because none has had the field %q%s", b.settings.Time, b.timeHint())
			}
		}
		return
	}
	if !w.everTimed {
		w.everTimed = true
		b.health.Clear(warnNoTime)
	}
	if b.times.guessed != "" && !w.toldOrder {
		w.toldOrder = true
		b.health.Warn(warnDateOrder, "dates up to the 12th of a month will be ambiguous, and rejected; set `time_format: %s`", b.times.guessed)
	}
	ahead := time.Duration(b.event.Time - arrival)
	if ahead.Abs() < time.Hour-offTolerance {
		if w.off != 0 && time.Duration(arrival-w.last).Abs() > offMemory {
			w.off, w.warned = 0, false
			b.health.Clear(warnZone)
		}
		return
	}
	off := ahead.Round(30 * time.Minute)
	if off.Abs() > 15*time.Hour || (ahead-off).Abs() > offTolerance {
		return
	}
	if w.last = arrival; off != w.off {
		w.off, w.since = off, arrival
	}
	// A backlog also passes through whole hours, but does not stay there.
	if !w.warned && (off > 0 || b.times.zoneless || time.Duration(arrival-w.since) > 3*offTolerance) {
		w.warned = true
		b.health.Warn(warnZone, "%s", b.zoneAdvice(off, arrival))
	}
}

// timeHint names the event's field that is most like the time setting.
func (b *builder) timeHint() string {
	const mostCompared = 200
	var names []string
	for _, field := range b.event.Fields[:min(len(b.event.Fields), mostCompared)] {
		names = append(names, field.Name.String())
	}
	if nearest, found := suggest.Nearest(b.settings.Time, names); found {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// commonZones has a zone for most offsets, the likelier ones first.
var commonZones = []string{
	"UTC", "Europe/Berlin", "Europe/London", "Europe/Athens", "Europe/Istanbul", "America/New_York", "America/Chicago",
	"America/Denver", "America/Los_Angeles", "America/Sao_Paulo", "America/Halifax", "America/Anchorage", "Pacific/Honolulu",
	"Asia/Tehran", "Asia/Dubai", "Asia/Karachi", "Asia/Kolkata", "Asia/Dhaka", "Asia/Bangkok", "Asia/Shanghai", "Asia/Tokyo",
	"Australia/Adelaide", "Australia/Sydney", "Australia/Brisbane", "Pacific/Auckland",
}

func (b *builder) zoneAdvice(off time.Duration, arrival int64) string {
	direction := "ahead of"
	if off < 0 {
		direction = "behind"
	}
	finding := fmt.Sprintf("times on %s are %g h %s this box's clock", b.topic.text, off.Abs().Hours(), direction)
	if !b.times.zoneless {
		return finding + "; they carry their own zone, so check the time zone and clock of the device and of this box"
	}
	wanted := int(b.times.offsetAt(arrival/1e9)) + int(off.Seconds())
	for _, name := range commonZones {
		if zone, err := time.LoadLocation(name); err == nil {
			if _, offset := time.Unix(0, arrival).In(zone).Zone(); offset == wanted {
				return fmt.Sprintf("%s; set the source's `timezone` to the device's, such as %s", finding, name)
			}
		}
	}
	return finding + "; set the source's `timezone` to the device's"
}
