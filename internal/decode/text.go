package decode

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const readSize = 64 << 10

var encodings = map[string]*charmap.Charmap{
	"windows-1250": charmap.Windows1250, "windows-1251": charmap.Windows1251, "windows-1252": charmap.Windows1252,
}

// window is the part of a stream that has been read but not yet used, as UTF-8.
// Unlike a transform.Reader it can read on after the end, when a file has grown.
type window struct {
	in      io.Reader
	charset transform.Transformer
	raw     []byte
	memory  []byte
	text    []byte
	// line is the number of the line on which text starts.
	line    int
	afterCR bool
}

func newWindow(in io.Reader, encoding string) window {
	var charset transform.Transformer = transform.Nop
	if chosen := encodings[encoding]; chosen != nil {
		charset = chosen.NewDecoder()
	}
	return window{in: in, charset: unicode.BOMOverride(charset), raw: make([]byte, 0, readSize), line: 1}
}

// fill adds to the text. It returns io.EOF if there is no more for now; with final set, there never will be.
func (w *window) fill(final bool) error {
	n, readErr := w.in.Read(w.raw[len(w.raw):cap(w.raw)])
	w.raw = w.raw[:len(w.raw)+n]
	// A byte may become three.
	w.memory = slices.Grow(append(w.memory[:0], w.text...), 3*len(w.raw))
	kept := len(w.memory)
	made, used, err := w.charset.Transform(w.memory[kept:cap(w.memory)], w.raw, final && errors.Is(readErr, io.EOF))
	w.text, w.raw = w.memory[:kept+made], append(w.raw[:0], w.raw[used:]...)
	switch {
	case err != nil && !errors.Is(err, transform.ErrShortSrc):
		return err
	case made > 0 && errors.Is(readErr, io.EOF):
		return nil
	}
	return readErr
}

// advance uses up n bytes of the text.
func (w *window) advance(n int) {
	used := w.text[:n]
	w.text = w.text[n:]
	if n > 2 && bytes.IndexByte(used, '\r') < 0 && !w.afterCR {
		w.line += bytes.Count(used, []byte{'\n'})
		return
	}
	for _, c := range used {
		if c == '\r' || c == '\n' && !w.afterCR {
			w.line++
		}
		w.afterCR = c == '\r'
	}
}
