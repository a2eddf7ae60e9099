package remote

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"slices"
	"strings"

	"gateway/config"
)

const (
	// mostListed keeps an order small, however large its files and however small the broker's packets.
	mostListed = 4
	maxDepth   = 8
	// MinChunkSize makes each list of chunks much shorter than what it lists.
	MinChunkSize = 512
)

// File is one file of a bundle. Chunks are named by their SHA-256, so the order's signature vouches for each.
type File struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
	// Chunks, joined, are the content. Without them the content is one chunk.
	Chunks []string `json:"chunks,omitempty"`
	// Depth says how often the joined chunks are not yet the content, but a longer list of chunks, one to a line.
	Depth int `json:"depth,omitempty"`
}

func isHash(text string) bool { return len(text) == 64 && strings.Trim(text, "0123456789abcdef") == "" }

func allHashes(list []string) bool {
	return !slices.ContainsFunc(list, func(text string) bool { return !isHash(text) })
}

func (f File) wellFormed() bool {
	return isHash(f.SHA256) && allHashes(f.Chunks) && f.Size >= 0 && f.Depth >= 0 && f.Depth <= maxDepth
}

// Chunks holds chunks by their hashes.
type Chunks map[string][]byte

// Add cuts a file's content into chunks of at most size bytes.
func (c Chunks) Add(content []byte, size int) File {
	file := File{SHA256: config.Hash(content), Size: int64(len(content)), Chunks: c.cut(content, size)}
	if len(file.Chunks) == 1 {
		file.Chunks = nil
	}
	for ; len(file.Chunks) > mostListed; file.Depth++ {
		file.Chunks = c.cut([]byte(strings.Join(file.Chunks, "\n")), size)
	}
	return file
}

func (c Chunks) cut(content []byte, size int) (hashes []string) {
	for chunk := range slices.Chunk(content, size) {
		hash := config.Hash(chunk)
		c[hash], hashes = chunk, append(hashes, hash)
	}
	return hashes
}

// ErrMisdescribed is a file whose chunks are right, and yet do not make it up. Trying again cannot help.
var ErrMisdescribed = errors.New("its chunks do not add up to its size and sha256")

// Fetch adds the chunks with these hashes, each verified, to into. It is asked for a few at a time.
type Fetch func(hashes []string, into Chunks) error

// complete fetches those of a few chunks that c lacks.
func (c Chunks) complete(hashes []string, fetch Fetch) error {
	return fetch(slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(hashes))), func(hash string) bool { return c[hash] != nil }), c)
}

// Names lists the chunks of a file's content, and those of the lists that lead to them. It fetches only the lists.
func (c Chunks) Names(file File, fetch Fetch) (content, lists []string, err error) {
	if content = file.Chunks; content == nil && file.Size > 0 {
		content = []string{file.SHA256}
	}
	for range file.Depth {
		lists = append(lists, content...)
		var list strings.Builder
		for batch := range slices.Chunk(content, chunksAtOnce) {
			if err := c.complete(batch, fetch); err != nil {
				return nil, lists, err
			}
			for _, hash := range batch {
				list.Write(c[hash])
			}
			if int64(list.Len()) > max(file.Size, MaxOrderSize) {
				return nil, lists, ErrMisdescribed
			}
		}
		if content = strings.Fields(list.String()); !allHashes(content) {
			return nil, lists, ErrMisdescribed
		}
	}
	return content, lists, nil
}

// Download is a file on its way. It holds only a few chunks at a time.
type Download struct {
	file         File
	lists, batch Chunks
	// done counts the chunks that are written, which add up to size and sum.
	done int
	size int64
	sum  hash.Hash
}

// Download starts one.
func (f File) Download() *Download {
	return &Download{file: f, lists: Chunks{}, batch: Chunks{}, sum: sha256.New()}
}

// Continue writes the rest of the content, which is right only if there is no error. After an error of fetch it can be called again.
func (d *Download) Continue(to io.Writer, fetch Fetch) error {
	hashes, _, err := d.lists.Names(d.file, fetch)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(hashes[d.done:], chunksAtOnce) {
		if err := d.batch.complete(batch, fetch); err != nil {
			return err
		}
		for _, hash := range batch {
			if d.size += int64(len(d.batch[hash])); d.size > d.file.Size {
				return ErrMisdescribed
			}
			if _, err := io.MultiWriter(to, d.sum).Write(d.batch[hash]); err != nil {
				return err
			}
		}
		d.done += len(batch)
		clear(d.batch)
	}
	if d.size != d.file.Size || hex.EncodeToString(d.sum.Sum(nil)) != d.file.SHA256 {
		return ErrMisdescribed
	}
	return nil
}

// Content fetches a whole file into memory.
func (f File) Content(fetch Fetch) ([]byte, error) {
	var content bytes.Buffer
	err := f.Download().Continue(&content, fetch)
	return content.Bytes(), err
}
