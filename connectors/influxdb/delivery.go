package influxdb

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"gateway/connectors"
	"gateway/connectors/httpclient"
)

// maxLessons is the most type conflicts that one Write learns from.
const maxLessons = 2000

// errLearned says that the server has corrected a field's type, so that the batch must be encoded again.
var errLearned = errors.New("a field has another type on the server")

var (
	aboutPoints  = regexp.MustCompile(`(?i)partial write|unable to parse|line protocol|field type conflict|column type`)
	droppedCount = regexp.MustCompile(`(?s)partial write.* dropped=(\d+)\s*$`)
	tooOld       = regexp.MustCompile(`partial write: (points beyond|dropped \d+ points outside) retention policy`)
)

// delivery sends one batch, and marks the lines that the server will never take.
// Sending a line twice is harmless, since a point replaces its own copy.
type delivery struct {
	server   *server
	schema   *schema
	batch    *batch
	mayLearn bool
	// working says that the server has taken a line, so that its refusals are about the data.
	working bool
}

func (d *delivery) send(ctx context.Context) error {
	if len(d.batch.lines) == 0 {
		return nil
	}
	return d.sift(ctx, d.batch.lines)
}

// sift halves refused lines until it has the bad ones alone.
func (d *delivery) sift(ctx context.Context, lines []line) error {
	err := d.post(ctx, lines)
	refusal, refused := errors.AsType[*httpclient.StatusError](err)
	switch {
	case !refused:
		return err
	case refusal.Status == http.StatusRequestEntityTooLarge && len(lines) == 1:
		reject(lines, "too large", refusal)
		return nil
	case refusal.Status != http.StatusBadRequest && refusal.Status != http.StatusUnprocessableEntity:
		return err
	case d.mayLearn && d.schema.learn(refusal.Message):
		return errLearned
	case !aboutPoints.MatchString(refusal.Message) && !d.isWorking(ctx):
		return err
	}
	switch dropped := droppedBy(refusal); {
	case tooOld.MatchString(refusal.Message) && 0 < dropped && dropped <= len(lines):
		rejectOldest(lines, dropped, refusal)
	case len(lines) == 1 || dropped == len(lines):
		reject(lines, "refused", refusal)
	default:
		if err := d.sift(ctx, lines[:len(lines)/2]); err != nil {
			return err
		}
		return d.sift(ctx, lines[len(lines)/2:])
	}
	return nil
}

func (d *delivery) post(ctx context.Context, lines []line) error {
	err := d.server.post(ctx, d.batch.body[lines[0].start:lines[len(lines)-1].end])
	d.working = d.working || err == nil
	return err
}

// isWorking tries a few lines alone. A proxy or a wrong setting may cause a
// 400 for everything, and then the data must be kept.
func (d *delivery) isWorking(ctx context.Context) bool {
	lines := d.batch.lines
	if len(lines) == 1 {
		return false
	}
	for _, i := range slices.Compact([]int{len(lines) - 1, len(lines) / 2, 0}) {
		if d.working || d.post(ctx, lines[i:i+1]) == nil {
			return true
		}
	}
	return false
}

// droppedBy returns how many points a partial write left out, or zero.
func droppedBy(refusal *httpclient.StatusError) (count int) {
	if match := droppedCount.FindStringSubmatch(refusal.Message); match != nil {
		count, _ = strconv.Atoi(match[1])
	}
	return count
}

func reject(lines []line, reason string, refusal error) {
	fault := &connectors.Fault{Reason: reason, Detail: refusal.Error()}
	for i := range lines {
		lines[i].fault = fault
	}
}

func rejectOldest(lines []line, count int, refusal error) {
	byTime := slices.SortedFunc(slices.Values(lines), func(a, b line) int { return cmp.Compare(a.time, b.time) })
	fault := &connectors.Fault{Reason: "older than retention", Detail: refusal.Error()}
	for i := range lines {
		if lines[i].time <= byTime[count-1].time {
			lines[i].fault = fault
		}
	}
}
