package qemu

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"gateway/packaging/disk"
	"gateway/packaging/tool"
)

// CardSize is that of the card for which a Card stands in.
const CardSize = 4 << 30

// Card is the path of a file that stands in for an SD card.
type Card string

// Flash writes an image, compressed or not, to a new card.
func (c Card) Flash(image string) error {
	file, err := os.Open(image)
	if err != nil {
		return err
	}
	defer file.Close()
	var source io.Reader = file
	if strings.HasSuffix(image, ".gz") {
		if source, err = gzip.NewReader(file); err != nil {
			return fmt.Errorf("%s: %w", image, err)
		}
	}
	card, err := os.Create(string(c))
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(&sparseWriter{file: card}, source, make([]byte, len(zeros)))
	return errors.Join(err, card.Truncate(CardSize), card.Close())
}

var zeros [64 << 10]byte

// sparseWriter leaves holes, since most of an image is empty.
type sparseWriter struct {
	file   *os.File
	offset int64
}

func (w *sparseWriter) Write(data []byte) (n int, err error) {
	if !bytes.HasPrefix(zeros[:], data) {
		_, err = w.file.WriteAt(data, w.offset)
	}
	w.offset += int64(len(data))
	return len(data), err
}

func (c Card) mtools(program string, args ...string) (string, error) {
	cmd := exec.Command(program, append([]string{"-i", fmt.Sprint(c, "@@", disk.DropOffset)}, args...)...)
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8")
	return tool.Output(cmd)
}

// Drop copies all that is in a folder to the card's FAT partition.
func (c Card) Drop(folder string) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if err == nil {
			_, err = c.mtools("mcopy", "-s", "-o", filepath.Join(folder, entry.Name()), "::")
		}
	}
	return err
}

// List names the files on the FAT partition.
func (c Card) List() ([]string, error) {
	listing, err := c.mtools("mdir", "-/", "-a", "-b", "::")
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(listing, "::/", "")), "\n"), err
}

// Read returns a file of the FAT partition.
func (c Card) Read(name string) (string, error) { return c.mtools("mtype", "::"+name) }
