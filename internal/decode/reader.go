package decode

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/go-faster/jx"

	"gateway/internal/spec"
)

// sampleSize is how much of a file is looked at to find its layout.
const sampleSize = 1 << 20

// Ending says what the end of a stream means.
type Ending int

const (
	// Final means that nothing more will come.
	Final Ending = iota
	// Growing means that more may be written, so a last line counts only if it is surely whole.
	Growing
	// Resting is Growing after a pause, when a last line counts if it looks whole.
	Resting
)

// framing is how a file is cut into records.
type framing int

const (
	unknownFraming framing = iota
	jsonLines
	jsonValues
	protocolLines
	csvRows
)

// Reader decodes a file record by record, in constant memory: JSON Lines, a JSON array, CSV or line protocol.
type Reader struct {
	// Ending may be changed between calls.
	Ending Ending

	window
	decoder *Decoder
	framing framing
	// expected are names that a table's header should have.
	expected []string
	// trials is how many more records may show which field is the time.
	trials int
	// unended says that the last record was taken before its line had ended, and
	// overlong that the rest of its line is to be passed over.
	unended, overlong bool

	record     []byte
	recordLine int
}

// NewReader prepares to read in. It reads nothing yet.
func NewReader(in io.Reader, s *Settings, o Options) (*Reader, error) {
	d, err := New(s, Options{Zone: o.Zone, Health: o.Health})
	if err != nil {
		return nil, err
	}
	if d.format == formatSparkplug || d.format == formatValue {
		return nil, spec.Errorf("format", "a file cannot be read as %s; it may hold JSON, CSV or line protocol", d.format)
	}
	d.inFile, d.topic = true, &topic{}
	return &Reader{window: newWindow(in, s.Encoding), decoder: d, trials: timeTrials}, nil
}

// Record returns the last record's text, which is valid until the next call, and the line on which it starts.
func (r *Reader) Record() (text []byte, line int) { return r.record, r.recordLine }

// Next decodes one record into out. It returns io.EOF if no whole record is left.
// Any other error means that the file cannot be used.
func (r *Reader) Next(out Output) error {
	if r.framing == unknownFraming {
		if err := r.findFraming(); err != nil {
			return err
		}
	}
	continues := false
	for atEnd := false; ; {
		continues = r.skipBetween() || continues
		end, err := r.frame(atEnd)
		switch incomplete := errors.Is(err, errIncomplete); {
		case !incomplete || len(r.text) > MaxMessageSize:
			r.take(end, err, continues, out)
			return nil
		case atEnd:
			return io.EOF
		}
		if err := r.fill(r.Ending == Final); errors.Is(err, io.EOF) {
			atEnd = true
		} else if err != nil {
			return err
		}
	}
}

// skipBetween passes over what lies between records. It reports whether a line goes on that was already taken.
func (r *Reader) skipBetween() (continues bool) {
	if r.overlong {
		end, ended := lineEnd(r.text)
		r.advance(end)
		r.overlong = !ended
	}
	n := 0
	for n < len(r.text) && (isFiller(r.text[n]) || r.framing == jsonValues && bytes.IndexByte([]byte(" \t[],"), r.text[n]) >= 0) {
		n++
	}
	if len(r.text) > 0 {
		continues, r.unended = r.unended && n == 0, false
	}
	r.advance(n)
	// Files that were joined end to end each bring their own.
	r.text = bytes.TrimPrefix(r.text, byteOrderMark)
	return continues
}

// isFiller reports whether a byte is a line ending, what a loss of power leaves, or DOS's end of a file.
func isFiller(c byte) bool { return c == '\n' || c == '\r' || c == 0 || c == 0x1a }

// frame returns the length of the next record, or errIncomplete.
func (r *Reader) frame(atEnd bool) (end int, err error) {
	final := atEnd && r.Ending == Final
	switch {
	case len(r.text) == 0:
		return 0, errIncomplete
	case r.framing == jsonValues:
		return valueEnd(r.text, final)
	case r.framing == csvRows:
		t := &r.decoder.table
		end, err = t.row(r.text, final)
		if errors.Is(err, errIncomplete) && atEnd && r.Ending == Resting {
			// Either the last row lacks only its line ending, or a quote that is lines back will never close.
			if end, err = t.row(r.text, true); end == len(r.text) && (err != nil || len(t.cells) < len(t.columns)) {
				return 0, errIncomplete
			}
		}
		return end, err
	}
	end, ended := lineEnd(r.text)
	if ended || final || atEnd && r.looksWhole() {
		return end, nil
	}
	return end, errIncomplete
}

func (r *Reader) looksWhole() bool {
	if r.framing == jsonLines {
		return r.text[0] == '{' && jx.Valid(quoteNonNumbers(r.text))
	}
	return r.Ending == Resting && firstLineParses(r.text)
}

// valueEnd finds the end of an object that may span lines. Anything else ends with its line.
func valueEnd(text []byte, final bool) (int, error) {
	depth, inText := 0, false
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '\n' && (inText || depth == 0):
			return at, nil
		case inText && c == '\\':
			at++
		case c == '"':
			inText = !inText
		case inText:
		case c == '{':
			depth++
		case c == '}':
			if depth--; depth <= 0 {
				return at + 1, nil
			}
		}
	}
	if final {
		return len(text), nil
	}
	return 0, errIncomplete
}

var errContinued = faultf(reasonMalformed, "this line went on after a pause in which its start was read as a whole record")

// Continued describes the fault of a line that was read before all of it was written.
func Continued() (reason, detail string) { return errContinued.reason, errContinued.detail }

// take decodes the next end bytes as a record, unless framing them has failed.
func (r *Reader) take(end int, err error, continues bool, out Output) {
	switch {
	case errors.Is(err, errIncomplete) || end > MaxMessageSize:
		// The record's text must not depend on how much of it has been read.
		end, _ = lineEnd(r.text[:MaxMessageSize])
		err, r.overlong = errTooLong, true
	case continues:
		end, _ = lineEnd(r.text)
		err = errContinued
	}
	r.record, r.recordLine = r.text[:end], r.line
	r.unended = end == len(r.text) && (r.framing == csvRows || r.framing == protocolLines)
	if err == nil && r.trials > 0 {
		r.findTime()
	}
	d := r.decoder
	d.start(out)
	if err == nil {
		err = r.decode()
	}
	if err != nil {
		d.reject(err)
	}
	if d.times.guessed != "" {
		d.times.order = d.times.guessed
	}
	r.advance(end)
}

func (r *Reader) decode() error {
	d := r.decoder
	if r.framing == csvRows {
		return d.csvRow(r.record)
	}
	text := bytes.TrimSpace(r.record)
	switch {
	case len(text) == 0:
		return nil
	case r.framing == protocolLines:
		return d.lineProtocol(text)
	case text[0] == '{' || text[0] == '[':
		return d.jsonMessage(bytes.TrimSuffix(text, []byte(",")))
	}
	return faultf(reasonMalformed, "it is not a JSON object: %s", excerpt(text))
}

var (
	// Up to a few lines of notes may stand above JSON.
	startsJSON   = regexp.MustCompile(`^\s*(?:(?://|#|` + "```" + `).*[\r\n]\s*){0,9}(\{|\[\s*[{\]]|\[\s*$)`)
	objectOnLine = regexp.MustCompile(`(?:^|[\r\n])\{.*\},?[ \t]*(?:[\r\n]|$)`)
	// opensLines matches a first line that leaves an object or array open for those below it.
	opensLines   = regexp.MustCompile(`^\s*\{(?:(?:.*\[)?[ \t]*[\r\n]|[^}\n]*[,{]\s*[\r\n]\s*")`)
	startsBinary = regexp.MustCompile(`^(?:PK\x03\x04|\x1f|PAR1|[^\r\n]{0,16}\x00)`)
)

// findFraming looks at the top of the file.
func (r *Reader) findFraming() error {
	atEnd, err := r.readSample()
	if err != nil {
		return err
	}
	top := r.text[:min(len(r.text), readSize)]
	final := atEnd && r.Ending == Final
	format := r.decoder.format
	_, ended := lineEnd(bytes.TrimSpace(top))
	start := startsJSON.FindSubmatch(top)
	switch {
	case len(bytes.TrimSpace(r.text)) == 0:
		return io.EOF
	case startsBinary.Match(top):
		return errors.New("it is not a text file; save a workbook as CSV, and unpack an archive")
	case format == formatJSON || format == formatAuto && start != nil:
		r.framing = jsonValues
		if start == nil || start[1][0] == '{' && objectOnLine.Match(top) && !opensLines.Match(top) {
			r.framing = jsonLines
		} else if !ended && !final && start[1][0] == '{' && len(r.text) < readSize {
			r.framing = unknownFraming
			return io.EOF
		}
	case !final && atEnd && !ended && r.Ending == Growing && !bytes.HasSuffix(top, []byte("\n")):
		return io.EOF
	case format == formatLine || format == formatAuto && looksLikeLineProtocol(top):
		r.framing, r.trials = protocolLines, 0
	default:
		return r.findTable(final)
	}
	r.findDateOrder()
	return nil
}

// readSample reads the top of the file. It does not keep a pipe of JSON Lines waiting.
func (r *Reader) readSample() (atEnd bool, err error) {
	for len(r.text) < sampleSize {
		if end, ended := lineEnd(r.text); ended && r.text[0] == '{' && jx.Valid(r.text[:end]) && !slashedDate.Match(r.text[:end]) {
			break
		}
		if err := r.fill(r.Ending == Final); errors.Is(err, io.EOF) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	return false, nil
}

func (r *Reader) findTable(final bool) error {
	d, sample := r.decoder, r.text
	if last := bytes.LastIndexAny(sample, "\r\n"); !final && last > 0 {
		sample = sample[:last+1]
	}
	start, err := d.findTable(sample, r.expected)
	if !final && len(r.text) < sampleSize && len(bytes.TrimSpace(r.text[start:])) == 0 {
		return io.EOF // what is there so far may be a title
	}
	if err == nil {
		err = r.checkTimeColumns()
	}
	if err != nil {
		return err
	}
	r.advance(start)
	r.framing = csvRows
	r.findDateOrder()
	r.findTimeAhead(sample[start:])
	return nil
}
