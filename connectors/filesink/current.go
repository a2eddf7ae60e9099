package filesink

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// reserve is the space that is left to the gateway's buffer, or a tenth of a smaller disk.
	reserve = 64 << 20
	// longestHeader is far above what maxColumns take.
	longestHeader = 16 << 20
)

// current is the file being written.
type current struct {
	*os.File
	// number is the one that it will have as an earlier file.
	number  int64
	size    int64
	written time.Time
	// confirmed is below size while the records beyond it may be handed to the sink again.
	confirmed int64
}

func openCurrent(path string, number int64) (*current, error) {
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return nil, err
	}
	// Rotation must never rename a device or a pipe.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not an ordinary file", path)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		err = fmt.Errorf("another sink or program is writing %s", path)
	}
	if err = cmp.Or(err, syncFolder(filepath.Dir(path))); err != nil {
		file.Close()
		return nil, err
	}
	return &current{File: file, number: number, size: info.Size(), confirmed: info.Size(), written: info.ModTime()}, nil
}

// makeFolder is os.MkdirAll, with each new name on disk before anything relies on it.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o750); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// recover cuts off a write that was never finished, and so never reported. It
// says whether records may be appended. A file that is not known to be the sink's own is never cut.
func (c *current) recover(f format, noted mark) (usable bool, err error) {
	own, from := noted.number > 0 && noted.number < c.number, int64(0)
	if noted.number == c.number && c.startsRecord(noted.size) {
		own, from = true, noted.size
	}
	end, err := c.endOfRecords(from, c.size, f.quote(), false)
	if err != nil || end < c.size && !own {
		return false, err
	}
	if end < c.size {
		if err := c.Truncate(end); err != nil {
			return false, err
		}
	}
	firstEnd, err := c.endOfRecords(0, min(end, longestHeader), f.quote(), true)
	if err != nil {
		return false, err
	}
	first := make([]byte, firstEnd)
	if _, err := c.ReadAt(first, 0); err != nil {
		return false, err
	}
	header, fits := f.adopt(first)
	c.size, c.confirmed = end, max(from, int64(header))
	// What a killed process wrote may not be on disk yet, and is about to count as delivered.
	return fits && (end == 0 || firstEnd > 0), c.Sync()
}

func (c *current) startsRecord(offset int64) bool {
	var before [1]byte
	_, err := c.ReadAt(before[:], offset-1)
	return offset == 0 || err == nil && before[0] == '\n'
}

// endOfRecords finds where the whole records after from end, or the first of
// them. They end before any zero byte, which is what a power cut leaves in unwritten blocks.
func (c *current) endOfRecords(from, to int64, quote byte, onlyFirst bool) (end int64, err error) {
	in := bufio.NewReaderSize(io.NewSectionReader(c, from, to-from), 64<<10)
	end = from
	for offset, quotes := from, 0; ; {
		piece, err := in.ReadSlice('\n')
		offset, quotes = offset+int64(len(piece)), quotes+bytes.Count(piece, []byte{quote})
		switch {
		case errors.Is(err, io.EOF), bytes.IndexByte(piece, 0) >= 0:
			return end, nil
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil:
			return 0, err
		case quotes%2 == 0 && onlyFirst:
			return offset, nil
		case quotes%2 == 0:
			end = offset
		}
	}
}

// confirm reports whether a record is the next of those that may come again, and passes it.
func (c *current) confirm(record []byte) bool {
	held := make([]byte, len(record))
	if _, err := c.ReadAt(held, c.confirmed); err != nil || !bytes.Equal(held, record) {
		return false
	}
	c.confirmed += int64(len(record))
	return true
}

// disturbed reports whether somebody else has moved, deleted or changed the file.
func (c *current) disturbed() bool {
	open, errOpen := c.Stat()
	named, errNamed := os.Stat(c.Name())
	return errOpen != nil || errNamed != nil || !os.SameFile(open, named) || open.Size() != c.size
}

// append puts all of data on disk, or leaves the file as it was.
func (c *current) append(data []byte) error {
	var disk unix.Statfs_t
	if unix.Fstatfs(int(c.Fd()), &disk) == nil && disk.Blocks > 0 {
		if block := uint64(disk.Bsize); disk.Bavail*block < min(reserve, disk.Blocks*block/10) {
			return fmt.Errorf("the disk of %s is nearly full; move earlier files away, and set `keep`", c.Name())
		}
	}
	_, err := c.Write(data)
	if err == nil {
		err = c.Sync()
	}
	if err != nil {
		_ = c.Truncate(c.size) // if this fails too, recover does it
		return err
	}
	c.size += int64(len(data))
	c.confirmed, c.written = c.size, time.Now()
	return nil
}
