// Package signature decides whom a box obeys. Keys and signatures are
// minisign's, so either that program or the gateway can make them.
package signature

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"aead.dev/minisign"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// KeysDir is the folder, beside a box's configuration, whose *.pub files are the keys that it trusts.
const KeysDir = "keys"

// Key is a public key.
type Key struct {
	// Name is that of the key's file, without the extension.
	Name   string
	public minisign.PublicKey
}

// String gives the key's name, and its id as minisign prints it.
func (k Key) String() string { return fmt.Sprintf("%s (%X)", k.Name, k.public.ID()) }

// ReadKey reads a public key's file.
func ReadKey(path string) (Key, error) {
	key := Key{Name: stem(path)}
	text, err := readText(path)
	if err != nil {
		return key, err
	}
	if key.public.UnmarshalText(text) != nil {
		return key, fmt.Errorf("%s is not a public key; it should be the .pub file of `gateway remote keygen` or `minisign -G`", path)
	}
	return key, nil
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

func readText(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(content))
	return []byte(strings.TrimSpace(text)), err
}

// Keys are those that are trusted.
type Keys []Key

// LoadKeys reads the *.pub files of a folder, which need not exist.
// The error names the files that hold no key; the others' keys are returned beside it.
func LoadKeys(dir string) (Keys, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var keys Keys
	for _, entry := range entries {
		// macOS leaves a ._NAME beside each file that it copies to FAT.
		if name := entry.Name(); !strings.EqualFold(filepath.Ext(name), ".pub") || strings.HasPrefix(name, ".") {
			continue
		}
		key, keyErr := ReadKey(filepath.Join(dir, entry.Name()))
		if err = errors.Join(err, keyErr); keyErr == nil {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// Why a signature is refused.
var (
	ErrNoSignature = errors.New("it has no signature in minisign's format")
	ErrUnknownKey  = errors.New("it is signed with a key that is not trusted here")
	ErrAltered     = errors.New("it does not match its signature, so it was altered or damaged after signing")
)

// Verify checks a message against the content of its .minisig file, and returns the key that signed it.
func (keys Keys) Verify(message, signature []byte) (Key, error) {
	var parsed minisign.Signature
	if parsed.UnmarshalText(signature) != nil {
		return Key{}, ErrNoSignature
	}
	err := fmt.Errorf("%w (%X)", ErrUnknownKey, parsed.KeyID)
	for _, key := range keys {
		if key.public.ID() != parsed.KeyID {
			continue
		}
		if minisign.Verify(key.public, message, signature) {
			return key, nil
		}
		err = ErrAltered
	}
	return Key{}, err
}
