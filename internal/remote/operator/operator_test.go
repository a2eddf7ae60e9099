package operator

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gateway/internal/remote"
)

func TestWhatStaysOutOfABundle(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"gateway.yaml": "sinks: {db: {token: '${file: token.txt}'}}", "models/a.onnx": "", "ca.pem": "-----BEGIN CERTIFICATE-----",
		"token.txt": "", "remote.yaml": "", "keys/ada.pub": "", "secrets/x": "", "site.env": "", ".git/config": "", "gateway.yaml~": "",
		"ada.key": "untrusted comment: minisign encrypted secret key\n", "client.pem": "x\n-----BEGIN EC PRIVATE KEY-----",
		"data/history/versions.json": "", "data/token": "",
	} {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
			t.Fatal("cannot write ", path)
		}
	}
	bundle, leftOut, err := ReadBundle(dir)
	if got := fmt.Sprint(slices.Sorted(maps.Keys(bundle))); got != "[ca.pem gateway.yaml models/a.onnx]" || len(leftOut) != 8 || err != nil {
		t.Errorf("got %s, %q, %v", got, leftOut, err)
	}
}

func TestSecretsThatAreWrittenOut(t *testing.T) {
	for settings, travels := range map[string]bool{
		"password: hunter2":                          true,
		"url: 'tcp://me:hunter2@broker:1883'":        true,
		"headers: {X-API-Key: hunter2}":              true,
		"oauth: {client_secret: hunter2}":            true,
		"password: ${P}":                             false,
		"url: 'tcp://me:${P}@broker:1883'":           false,
		"url: 'http://host:80/a@b'":                  false,
		"headers: {Authorization: 'Bearer ${T}'}":    false,
		"headers: {Accept: text/csv}":                false,
		"oauth: {token_url: 'https://login/token'}":  false,
		"fields: {token: 'ns=2;s=Conveyor.TokenNo'}": false,
	} {
		err := Bundle{"gateway.yaml": []byte("\uFEFFsinks:\r\n  out: {" + settings + "}\r\n")}.CheckSecrets("dir")
		if (err != nil) != travels || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: %v", settings, err)
		}
	}
}

func TestNoBoxCanUseUpTheSequence(t *testing.T) {
	ahead := time.Now().Unix() + 3600
	o := &Operator{boxes: map[string]*Box{
		"a": {Status: remote.Status{Presence: remote.Presence{Name: "a"}, Sequence: ahead}},
		"b": {Status: remote.Status{Presence: remote.Presence{Name: "b"}, Sequence: remote.MaxSequence - 1}},
	}}
	if next := o.nextSequence(nil); next != ahead+1 {
		t.Errorf("got %d, want %d", next, ahead+1)
	}
}
