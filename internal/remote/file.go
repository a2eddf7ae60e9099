package remote

import (
	"errors"
	"fmt"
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

// Names lists the chunks of a file's content, and those of the lists that lead to them. It fetches only the lists.
func (c Chunks) Names(file File, fetch Fetch) (content, lists []string, err error) {
	if content = file.Chunks; content == nil && file.Size > 0 {
		content = []string{file.SHA256}
	}
	for range file.Depth {
		lists = append(lists, content...)
		list, err := c.join(nil, content, max(file.Size, MaxOrderSize), fetch)
		if err != nil {
			return nil, lists, err
		}
		if content = strings.Fields(string(list)); !allHashes(content) {
			return nil, lists, ErrMisdescribed
		}
	}
	return content, lists, nil
}

// Content fetches what it lacks of a file. After an error, the chunks that did arrive are kept for the next try.
func (c Chunks) Content(name string, file File, fetch Fetch) ([]byte, error) {
	var content []byte
	hashes, _, err := c.Names(file, fetch)
	if err == nil {
		content, err = c.join(make([]byte, 0, file.Size), hashes, file.Size, fetch)
	}
	if err == nil && (int64(len(content)) != file.Size || config.Hash(content) != file.SHA256) {
		err = ErrMisdescribed
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return content, nil
}

// join appends the chunks to joined. They then share its memory, so that a large file is never held twice.
func (c Chunks) join(joined []byte, hashes []string, limit int64, fetch Fetch) ([]byte, error) {
	for batch := range slices.Chunk(hashes, chunksAtOnce) {
		lacking := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(batch))), func(hash string) bool { return c[hash] != nil })
		if err := fetch(lacking, c); err != nil {
			return nil, err
		}
		for _, hash := range batch {
			start := len(joined)
			if int64(start+len(c[hash])) > limit {
				return nil, ErrMisdescribed
			}
			joined = append(joined, c[hash]...)
			c[hash] = joined[start:]
		}
	}
	return joined, nil
}
