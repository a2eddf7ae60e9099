// Package update is the file that updates an appliance: a tar archive of a
// manifest, its minisign signature, and the system whose hash the manifest gives.
package update

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/renameio/v2"

	"gateway/internal/signature"
)

// The members of the archive, in their order.
const (
	manifestName  = "manifest.json"
	signatureName = manifestName + ".minisig"
	systemName    = "system.squashfs"
)

// kind keeps anything else that the same key has signed from passing for an update.
const kind = "gateway update"

const largestHeader = 64 << 10

// Release says what a system is.
type Release struct {
	Version string `json:"version"`
	Arch    string `json:"arch"`
	// Format is the newest format of the buffer that it reads.
	Format int `json:"buffer_format"`
}

// Manifest is what is signed.
type Manifest struct {
	Kind string `json:"kind"`
	Release
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Why a file is refused before its signature is looked at.
var (
	ErrNotAnUpdate = errors.New("it is not a gateway update; take the release's .update file, as it is")
	ErrUnsigned    = errors.New("it is not signed; sign it with `gateway update sign`")
)

// Hash returns what a Manifest gives for a system.
func Hash(system io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, system)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Create writes an update that is still to be signed.
func Create(path string, release Release, systemPath string) error {
	system, err := os.Open(systemPath)
	if err != nil {
		return err
	}
	defer system.Close()
	manifest := Manifest{Kind: kind, Release: release}
	if manifest.SHA256, err = Hash(system); err != nil {
		return err
	}
	if manifest.Size, err = system.Seek(0, io.SeekCurrent); err != nil {
		return err
	}
	text, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	return contents{manifest: text, system: io.NewSectionReader(system, 0, manifest.Size), size: manifest.Size}.write(path)
}

// Sign gives an update a signature, in place of any that it has.
func Sign(path string, signer signature.Signer) (Manifest, error) {
	file, err := os.Open(path)
	if err != nil {
		return Manifest{}, err
	}
	defer file.Close()
	c, err := read(file)
	if err != nil {
		return Manifest{}, err
	}
	manifest, err := c.parse()
	if err != nil {
		return manifest, err
	}
	if c.signature, err = signer.Sign(bytes.NewReader(c.manifest), kind+" "+manifest.Version); err != nil {
		return manifest, err
	}
	return manifest, c.write(path)
}

// Open checks the signature, and returns the system unread. The caller must check that against the manifest's hash.
func Open(file io.Reader, keys signature.Keys) (manifest Manifest, system io.Reader, err error) {
	c, err := read(file)
	if err != nil {
		return manifest, nil, err
	}
	if c.signature == nil {
		return manifest, nil, ErrUnsigned
	}
	if _, err := keys.Verify(c.manifest, c.signature); err != nil {
		return manifest, nil, err
	}
	manifest, err = c.parse()
	return manifest, c.system, err
}

type contents struct {
	manifest, signature []byte
	system              io.Reader
	size                int64
}

func read(file io.Reader) (c contents, err error) {
	archive := tar.NewReader(file)
	for range 3 {
		header, err := archive.Next()
		switch {
		case err != nil:
		case header.Name == systemName && c.manifest != nil:
			c.system, c.size = archive, header.Size
			return c, nil
		case header.Size > largestHeader:
			err = ErrNotAnUpdate
		case header.Name == manifestName:
			c.manifest, err = io.ReadAll(archive)
		case header.Name == signatureName:
			c.signature, err = io.ReadAll(archive)
		}
		if err != nil {
			break
		}
	}
	return c, ErrNotAnUpdate
}

func (c contents) parse() (manifest Manifest, err error) {
	if json.Unmarshal(c.manifest, &manifest) != nil || manifest.Kind != kind || manifest.Size != c.size {
		return manifest, ErrNotAnUpdate
	}
	return manifest, nil
}

func (c contents) write(path string) error {
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // it matters only after another error
	archive := tar.NewWriter(file)
	add := func(name string, size int64, content io.Reader) {
		if err == nil && size > 0 {
			err = archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o644})
		}
		if err == nil {
			_, err = io.Copy(archive, content)
		}
	}
	add(manifestName, int64(len(c.manifest)), bytes.NewReader(c.manifest))
	add(signatureName, int64(len(c.signature)), bytes.NewReader(c.signature))
	if add(systemName, c.size, c.system); err != nil {
		return fmt.Errorf("cannot copy the system; is the file complete? %w", err)
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
