package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gateway/internal/durable"
)

func TestTheBoxsOwnFile(t *testing.T) {
	t.Setenv("ZONE", "Asia/Tokyo")
	const own = "name: press-7\r\nurl: ${UNSET}\r\nvariables: {ZONE: Europe/Berlin}\r\nsecrets: {TOKEN: hunter2}\r\n"
	for _, c := range []struct{ box, text, want string }{
		{"\uFEFF" + own, "name: other\ntimezone: ${ZONE}", "press-7 Europe/Berlin ***"},
		{"name: press-7", "timezone: ${ZONE}", "press-7 Asia/Tokyo hunter2"},
		{own, "timezone: ${TOKN}", "did you mean TOKEN?"},
		{"name: [", "name: other", "other UTC hunter2"},
		{"name: [", "", "the box's name cannot be read"},
		{"- name", "", "the box's name cannot be read"},
		{"name: [", "name: other\ntimezone: ${OTHER:-UTC}", "the box's variables cannot be read"},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, BoxFile), []byte(c.box), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg, err := Parse(filepath.Join(dir, "gateway.yaml"), []byte(c.text), Options{})
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(cfg.Name, " ", cfg.Zone(), " ", cfg.Redact("hunter2"))
		if cfg.Err() != nil {
			got = cfg.Err().Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q with %q: got %s, want %s", c.box, c.text, got, c.want)
		}
	}
}

func TestASecretIsMaskedInWhateverSettingItStands(t *testing.T) {
	t.Setenv("INFLUX_TOKEN", "hunter2")
	dir := t.TempDir()
	if err := durable.WriteFile(filepath.Join(dir, SecretsDir, "pin"), []byte("hunter2\n")); err != nil {
		t.Fatal(err)
	}
	for _, reference := range []string{"${INFLUX_TOKEN}", "${file:secrets/pin}"} {
		cfg, err := Parse(filepath.Join(dir, "gateway.yaml"), []byte("timezone: "+reference), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(cfg.Err()); !strings.Contains(got, `"***" is not a time zone`) {
			t.Errorf("%s: got %s", reference, got)
		}
	}
}
