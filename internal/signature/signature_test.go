package signature

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestOnlyTrustedKeysAndUntouchedMessagesPass(t *testing.T) {
	dir := t.TempDir()
	must(Generate(filepath.Join(dir, "ada"), ""))
	ada := must(ReadSigner(filepath.Join(dir, "ada.key"), nil))
	stranger := must(Generate(filepath.Join(t.TempDir(), "ada"), ""))
	keys := must(LoadKeys(dir))
	good := must(ada.Sign(strings.NewReader("text"), "version\n2"))

	for name, c := range map[string]struct {
		message   string
		signature []byte
		want      error
	}{
		"good":            {"text", good, nil},
		"altered":         {"test", good, ErrAltered},
		"altered comment": {"text", bytes.Replace(good, []byte("version 2"), []byte("version 3"), 1), ErrAltered},
		"stranger":        {"text", must(stranger.Sign(strings.NewReader("text"), "")), ErrUnknownKey},
		"unsigned":        {"text", nil, ErrNoSignature},
	} {
		if signer, err := keys.Verify([]byte(c.message), c.signature); !errors.Is(err, c.want) || err == nil && signer.String() != ada.Key().String() {
			t.Errorf("%s: got %v and %v, want %v", name, signer, err, c.want)
		}
	}
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	base, dir := filepath.Join(t.TempDir(), "ada"), t.TempDir()
	must(Generate(base, ""))
	text := string(must(os.ReadFile(base + ".pub")))
	for name, content := range map[string]string{
		"WINDOWS.PUB": "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"pasted.pub":  "\n " + strings.Split(text, "\n")[1] + " \n\n",
		"._mac.pub":   "\x00\x05",
		"secret.pub":  string(must(os.ReadFile(base + ".key"))),
	} {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	keys, err := LoadKeys(dir)
	if len(keys) != 2 || err == nil || !strings.Contains(err.Error(), "secret.pub") || strings.Contains(err.Error(), "mac") {
		t.Errorf("got %v, %v", keys, err)
	}
	if _, err := Generate(base, ""); err == nil {
		t.Error("a key was overwritten")
	}
}
