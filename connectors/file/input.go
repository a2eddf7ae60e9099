package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"gateway/internal/decode"
)

const (
	// restAfter is how long a file must lie unchanged before a last line without an ending is read.
	restAfter = 5 * time.Second
	// blockSize is the multiple at which a buffered writer pauses, in the middle of a line.
	blockSize = 4096
	tailSize  = 256
)

// input is an open file, and what is needed to notice that it is no longer the same.
type input struct {
	file       *os.File
	path, name string
	info       os.FileInfo
	// head is what the file starts with, and tail what lies just before offset.
	head, tail   []byte
	offset, size int64
	changed      time.Time
	// shrunk is when the file was first found to be only the start of what it was.
	shrunk time.Time
	// A replaced file has lost its name to another. A rewritten one no longer holds what was read.
	replaced, rewritten bool
}

func openInput(path string) (*input, error) {
	in := &input{file: os.Stdin, path: path, name: "standard input", changed: time.Now()}
	var err error
	if path != StandardInput {
		in.name = path
		if in.file, err = os.Open(path); errors.Is(err, os.ErrNotExist) {
			return nil, fmt.Errorf("there is no file %s", path)
		} else if err != nil {
			return nil, err
		}
	}
	if in.info, err = in.file.Stat(); err == nil && in.info.IsDir() {
		err = fmt.Errorf("%s is a folder; name a file in it", path)
	}
	if err != nil {
		in.close()
		return nil, err
	}
	if in.info.Mode().IsRegular() {
		in.size = in.info.Size()
	}
	return in, nil
}

func (in *input) close() error {
	if in.path == StandardInput {
		return nil
	}
	return in.file.Close()
}

func (in *input) Read(into []byte) (int, error) {
	n, err := in.file.Read(into)
	if n > 0 {
		in.offset += int64(n)
		in.head = append(in.head, into[:min(n, blockSize-len(in.head))]...)
		in.tail = append(in.tail, into[max(0, n-tailSize):n]...)
		in.tail = append(in.tail[:0], in.tail[max(0, len(in.tail)-tailSize):]...)
		in.changed = time.Now()
	}
	return n, err
}

// look finds out what has become of the file since its end was reached.
func (in *input) look() {
	now, err := os.Stat(in.path)
	if err != nil || !now.Mode().IsRegular() {
		return // between two files of a rotation, the old one is still read
	}
	if in.isBeingSaved(now.Size()) {
		return
	}
	if !os.SameFile(now, in.info) {
		// Its writer may go on with the old file until the new one is in use.
		in.replaced = now.Size() > 0
		return
	}
	found := make([]byte, len(in.tail))
	_, err = in.file.ReadAt(found, in.offset-int64(len(found)))
	savedAgain := now.Size() == in.info.Size() && !now.ModTime().Equal(in.info.ModTime())
	in.rewritten = errors.Is(err, io.EOF) || err == nil && !bytes.Equal(found, in.tail) || savedAgain
	in.info = now
}

// isBeingSaved reports whether the file may be on its way to what it was, as while an
// export is written again. Taken for a new one, it would have its rows read twice.
func (in *input) isBeingSaved(size int64) bool {
	if size == 0 || size >= in.offset {
		in.shrunk = time.Time{}
		return size < in.offset
	}
	if in.shrunk.IsZero() {
		in.shrunk = time.Now()
	}
	file, err := os.Open(in.path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(in.head))))
	return err == nil && bytes.HasPrefix(in.head, start) && time.Since(in.shrunk) < restAfter
}

func (in *input) ending() decode.Ending {
	switch {
	case in.replaced:
		return decode.Final
	case time.Since(in.changed) >= restAfter && in.offset%blockSize != 0:
		return decode.Resting
	}
	return decode.Growing
}
