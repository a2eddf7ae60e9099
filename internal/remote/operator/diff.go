package operator

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/rogpeppe/go-internal/diff"

	"gateway/config"
)

// largestText is the largest file that is compared line by line.
const largestText = 1 << 20

// Diff says what pushing a bundle would change: from what a box runs or a group was last sent, and on
// the boxes that differ from that. It is empty if nothing would.
func (o *Operator) Diff(bundle Bundle) (string, error) {
	base, err := o.base()
	if err != nil {
		return "", err
	}
	var text strings.Builder
	names := slices.Concat(slices.Collect(maps.Keys(base.Files)), slices.Collect(maps.Keys(bundle)))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		change, err := o.diffFile(base, bundle, name)
		if err != nil {
			return "", err
		}
		text.WriteString(change)
	}
	for _, box := range o.Boxes() {
		if box.Bundle != base.Sequence {
			fmt.Fprintf(&text, "%s does not run bundle %d\n", box.Name, base.Sequence)
		}
		if len(box.Drift) > 0 {
			fmt.Fprintf(&text, "%s has local changes, which a push replaces: %s\n", box.Name, strings.Join(box.Drift, ", "))
		}
	}
	return text.String(), nil
}

// base is empty if there is no bundle yet.
func (o *Operator) base() (Entry, error) {
	history, err := o.History()
	_, isGroup := o.target.Group()
	boxes := o.Boxes()
	for _, entry := range history {
		if isGroup && entry.Only == nil || !isGroup && len(boxes) > 0 && boxes[0].Bundle == entry.Sequence {
			return entry, err
		}
	}
	if err == nil && !isGroup && len(boxes) > 0 && boxes[0].Bundle != 0 {
		err = fmt.Errorf("%s runs bundle %d, which is no longer on the broker", o.target, boxes[0].Bundle)
	}
	return Entry{}, err
}

func (o *Operator) diffFile(base Entry, bundle Bundle, name string) (string, error) {
	file, was := base.Files[name]
	content, is := bundle[name]
	size := humanize.Bytes(uint64(len(content)))
	switch {
	case !is:
		return fmt.Sprintf("removed %s\n", name), nil
	case !was:
		return fmt.Sprintf("new %s (%s)\n", name, size), nil
	case file.SHA256 == config.Hash(content):
		return "", nil
	case file.Size <= largestText && isText(content):
		old, err := file.Content(o.conn.ChunksOf(base.To))
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		if isText(old) {
			return string(diff.Diff(fmt.Sprint(base.Sequence, "/", name), old, name, content)), nil
		}
	}
	return fmt.Sprintf("changed %s (%s, was %s)\n", name, size, humanize.Bytes(uint64(file.Size))), nil
}

func isText(content []byte) bool {
	return len(content) <= largestText && utf8.Valid(content) && !bytes.Contains(content, []byte{0})
}
