package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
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
