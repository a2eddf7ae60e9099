package operator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"gateway/connectors/mqtt"
	"gateway/internal/remote"
)

const (
	// defaultChunkSize fits the packets of the large hosted brokers.
	defaultChunkSize = 64 << 10
	// packetRoom is what a packet needs beside its chunk.
	packetRoom = 512
)

// cut divides the bundle into chunks of at most size bytes.
func (d *delivery) cut(size int) map[string]remote.File {
	files := map[string]remote.File{}
	d.chunks = remote.Chunks{}
	for name, content := range d.bundle {
		files[name] = d.chunks.Add(content, size)
	}
	return files
}

// sendFiles sends what the broker lacks, in chunks as large as it takes. Not every broker names its limit, so this tries smaller ones until one fits.
func (d *delivery) sendFiles(ctx context.Context) error {
	size := cmp.Or(d.ChunkSize, defaultChunkSize)
	if limit := d.conn.MaxPacket(); limit > 0 {
		size = min(size, limit-packetRoom)
	}
	if size < remote.MinChunkSize {
		return fmt.Errorf("chunks need at least %d bytes, and packets %d", remote.MinChunkSize, remote.MinChunkSize+packetRoom)
	}
	d.order.Files = d.cut(size)
	d.known = maps.Clone(d.chunks)
	present := d.chunkNames(d.bundles(d.target), d.known)
	for {
		lacking := d.lacking(present)
		if len(lacking) == 0 {
			return d.upload(nil, 0)
		}
		largest := len(d.chunks[lacking[0]])
		err := d.probe(lacking[0])
		if err == nil {
			return d.upload(lacking, 1)
		}
		for size >= largest && size >= remote.MinChunkSize {
			size /= 2
		}
		if size < remote.MinChunkSize {
			return fmt.Errorf("the files cannot be sent: %w", err)
		}
		if d.conn.Alive().Err() != nil {
			if err := d.redial(ctx); err != nil {
				return err
			}
		}
		d.order.Files = d.cut(size)
	}
}

// lacking lists the chunks that are not present, the largest first.
func (d *delivery) lacking(present map[string]bool) []string {
	hashes := slices.DeleteFunc(slices.Collect(maps.Keys(d.chunks)), func(hash string) bool { return present[hash] })
	slices.SortFunc(hashes, func(a, b string) int { return len(d.chunks[b]) - len(d.chunks[a]) })
	return hashes
}

// probe sends one chunk and fetches it back, since a broker of MQTT 3.1.1 acknowledges even what it throws away.
func (d *delivery) probe(hash string) error {
	if err := d.conn.Publish(d.chunkMessage(hash)); err != nil || len(d.chunks[hash]) <= 2*remote.MinChunkSize {
		return err
	}
	return d.conn.ChunksOf(d.target)([]string{hash}, remote.Chunks{})
}

func (d *delivery) chunkMessage(hash string) mqtt.Message {
	return mqtt.Message{Topic: d.target.Topic(remote.ChunksTopic, hash), Payload: d.chunks[hash], Retained: true}
}

// upload sends chunks, of which the first few have already gone.
func (d *delivery) upload(hashes []string, gone int) error {
	var messages []mqtt.Message
	var sent, total uint64
	for _, hash := range hashes {
		messages, sent = append(messages, d.chunkMessage(hash)), sent+uint64(len(d.chunks[hash]))
	}
	for _, chunk := range d.chunks {
		total += uint64(len(chunk))
	}
	if err := d.conn.Publish(messages[gone:]...); err != nil {
		return fmt.Errorf("the files cannot be sent: %w", err)
	}
	d.Say("Sent %s of %s.", humanize.Bytes(sent), humanize.Bytes(total))
	return nil
}
