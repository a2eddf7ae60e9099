package connectors_test

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"gateway/connectors"
	"gateway/connectors/connectortest"
	"gateway/internal/spec"
	"gateway/test/servers"
)

func TestCertificatesAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	if err := servers.WriteCertificate(dir); err != nil {
		t.Fatal(err)
	}
	certificate, _ := os.ReadFile(filepath.Join(dir, "cert.pem"))
	key, _ := os.ReadFile(filepath.Join(dir, "key.pem"))
	file := func(text string) spec.File { return spec.File{Path: "file", Data: []byte(text)} }
	for name, save := range map[string]func(string) string{
		"from Notepad": func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
		"from PowerShell": func(text string) string {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return text
		},
		"as DER": func(text string) string {
			if block, _ := pem.Decode([]byte(text)); block.Type == "CERTIFICATE" {
				return string(block.Bytes)
			}
			return text
		},
		"in one file": func(string) string { return "Bag Attributes\n" + string(key) + string(certificate) },
	} {
		saved := file(save(string(certificate)))
		if config, err := (connectors.TLS{CA: saved, Cert: saved, Key: file(save(string(key)))}).Config(); err != nil || config.RootCAs == nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, wrong := range []string{"", string(key)} {
		_, err := connectors.TLS{CA: file(wrong)}.Config()
		connectortest.Expect(t, "no authority", err, "file holds no certificate in PEM or DER form")
	}
}
