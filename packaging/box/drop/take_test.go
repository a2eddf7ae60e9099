package drop

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"gateway/internal/signature"
)

type files = map[string]string

type rig struct {
	Box
	t              *testing.T
	card, password string
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, card: t.TempDir()}
	r.Box = Box{
		ConfigDir: t.TempDir(), OwnDir: t.TempDir(), Owner: os.Getuid(),
		Check: func(dir string, _ Secrets) error {
			if r.read(dir)[configFile] == "wrong" {
				return errors.New("gateway.yaml:1:1: wrong")
			}
			return nil
		},
		SetPassword: func(password string) error {
			if len(password) < 8 {
				return errors.New("too short")
			}
			r.password = password
			return nil
		},
	}
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// boot drops files, and returns the mistakes.
func (r *rig) boot(dropped files) string {
	for name, content := range dropped {
		path := filepath.Join(r.card, name)
		r.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
	}
	card, err := Open(r.card)
	return fmt.Sprint(errors.Join(err, r.Take(card)))
}

func (r *rig) read(dir string) files {
	all := files{}
	r.must(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(filepath.Join(dir, name))
			all[name] = string(content)
		}
		return err
	}))
	return all
}

func (r *rig) holds(dir string, names ...string) {
	r.t.Helper()
	if got := slices.Sorted(maps.Keys(r.read(dir))); !slices.Equal(got, names) {
		r.t.Errorf("the folder holds %q, want %q", got, names)
	}
}

func (r *rig) says(got string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.t.Errorf("%q is missing from: %s", part, got)
		}
	}
}

func (r *rig) newKey() (public, secret string) {
	dir := r.t.TempDir()
	_, err := signature.Generate(filepath.Join(dir, "k"), "")
	r.must(err)
	return r.read(dir)["k.pub"], r.read(dir)["k.key"]
}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestFilesAsWindowsAndMacOSLeaveThem(t *testing.T) {
	r := newRig(t)
	key, _ := r.newKey()
	r.says(r.boot(files{
		"Gateway.yml.txt": "right", "models/Risk.onnx": "model", "PASSWORD.TXT.txt": utf16("pässword 1 \r\n"), "ops.pub.txt": key,
		"secrets.env": "\ufeff# ours\r\nexport A = \"x y\"\r\nB=a#b$c\r\n", "Secrets/token": "t", "remote.yaml": "name: a", "Box.yaml": utf16("trial: 2m\r\n"),
		"README.txt": "", "status.txt": "", "._gateway.yaml": "", ".Trashes/501/old.yaml": "", "System Volume Information/WPSettings.dat": "",
	}), "<nil>")
	r.holds(r.ConfigDir, "gateway.yaml", "keys/ops.pub", "models/Risk.onnx", "remote.yaml", "secrets/token")
	r.holds(r.KeysDir(), "ops.pub")
	r.holds(r.card, ".Trashes/501/old.yaml", "._gateway.yaml", "Box.yaml", "README.txt", "System Volume Information/WPSettings.dat", "status.txt")
	secrets, _ := r.Secrets()
	r.says(fmt.Sprintf("%q %q %v", r.password, secrets.Environ(), r.Settings().Trial), `"pässword 1" ["A=x y" "B=a#b$c"] 2m0s`)

	r.says(r.boot(files{"models/Risk.onnx": "newer", "secrets.env": "B=new"}), "<nil>")
	secrets, _ = r.Secrets()
	r.says(fmt.Sprint(r.read(r.ConfigDir), secrets), "gateway.yaml:right", "Risk.onnx:newer", "map[A:x y B:new]")
}

func TestAMistakeHoldsUpNothingElse(t *testing.T) {
	r := newRig(t)
	key, secret := r.newKey()
	r.boot(files{"gateway.yaml": "right", "table.csv": "old", "box.yaml": "trial: 2m", "ops.pub": key})
	mistakes := r.boot(files{
		"gateway.yaml": "wrong", "table.csv": "new", "box.yaml": "trail: 3m", "password.txt": "hunter2", "secrets.env": "A=1\nswordfish\n",
		"remote.yaml": "name: a", "id_rsa.pub": "ssh-rsa AAAA", "ops.key": secret, "gateway-2.update": "",
	})
	r.says(mistakes, "gateway.yaml:1:1: wrong", "stay on the card: gateway.yaml, table.csv", `box.yaml:1:1: unknown setting "trail"`, "password.txt: too short",
		"secrets.env:2:", "\nid_rsa.pub is not a public key", "ops.key is your SECRET signing key", "upload it on the page")
	if strings.Contains(mistakes, "hunter2") || strings.Contains(mistakes, "swordfish") {
		t.Errorf("a secret is shown: %s", mistakes)
	}
	r.holds(r.card, "box.yaml", "gateway-2.update", "gateway.yaml", "id_rsa.pub", "ops.key", "table.csv")
	r.holds(r.KeysDir(), "ops.pub")
	secrets, _ := r.Secrets()
	r.says(fmt.Sprint(r.read(r.ConfigDir), r.Settings().Trial, secrets), "gateway.yaml:right", "table.csv:old", "remote.yaml:name: a", "2m0s", "map[A:1]")
}

func TestFilesWithoutAConfigurationStay(t *testing.T) {
	r := newRig(t)
	r.says(r.boot(files{"site/gateway.yaml": "right"}), "no gateway.yaml beside them, in the card's top folder")
	r.holds(r.card, "site/gateway.yaml")
}

func TestOfTwoFilesThatMeanTheSameNeitherIsEverUsed(t *testing.T) {
	r := newRig(t)
	r.boot(files{"gateway.yaml": "first", "table.csv": "first", "box.yaml": "trial: 2m"})
	r.says(r.boot(files{"gateway.yaml": "second", "gateway.yml": "third", "table.csv": "second", "box.yml": "trial: 3m"}),
		"gateway.yaml and gateway.yml mean the same", "stay on the card: table.csv")
	r.boot(nil)
	r.says(fmt.Sprint(r.read(r.ConfigDir), r.Settings().Trial), "gateway.yaml:first table.csv:first", "2m0s")
	r.holds(r.card, "box.yaml", "box.yml", "gateway.yaml", "gateway.yml", "table.csv")
}

func TestAnEditorsCopiesOfSecretsAreWiped(t *testing.T) {
	r := newRig(t)
	r.says(r.boot(files{"secrets.env~": "A=1", ".password.txt.swp": "swordfish", "#remote.yaml#": "", "secrets/token~": "t", "box.yaml~": ""}), "<nil>")
	r.holds(r.card, "box.yaml~")
	r.holds(r.ConfigDir)
}

func TestSecretsInAnOldEncodingAreNotGuessedAt(t *testing.T) {
	r := newRig(t)
	r.says(r.boot(files{"password.txt": "p\xe4ssword 1", "secrets.env": "# f\xfcr uns\nA=\xe4\nB=b"}), "password.txt: it is not saved as UTF-8", "secrets.env:2: this line is not UTF-8")
	secrets, _ := r.Secrets()
	r.says(fmt.Sprintf("%q %q", r.password, secrets.Environ()), `"" ["B=b"]`)
}

func TestAFallbackFindsAConfigurationThatItCanRun(t *testing.T) {
	for changed, want := range map[string]string{
		"wrong": "map[gateway.yaml:first gateway.yaml.refused:wrong models/a:first models/a.refused:second results.csv:1 table.csv:same]",
		"fine":  "map[gateway.yaml:fine models/a:second results.csv:1 table.csv:same]",
	} {
		r := newRig(t)
		r.boot(files{"gateway.yaml": "first", "models/a": "first", "table.csv": "same"})
		newer := *r
		newer.Check = func(string, Secrets) error { return nil }
		r.must(newer.Remember())
		newer.says(newer.boot(files{"gateway.yaml": changed, "models/a": "second", "results.csv": "1"}), "<nil>")
		if err := r.GoBack(); (err != nil) != (changed == "wrong") {
			t.Errorf("%s: %v", changed, err)
		}
		r.says(fmt.Sprint(r.read(r.ConfigDir)), want)
		if _, err := os.Stat(r.rememberedDir()); err == nil {
			t.Errorf("%s: the copy is still there", changed)
		}
	}
}

func TestNewKeysReplaceTheOld(t *testing.T) {
	r := newRig(t)
	key, _ := r.newKey()
	r.boot(files{"old.pub": key})
	r.boot(files{"keys/new.pub": key})
	r.holds(r.KeysDir(), "new.pub")
	r.holds(r.ConfigDir, "keys/new.pub")
}

func TestSecretsAreOverwrittenAlsoAfterAPowerCut(t *testing.T) {
	r, witnesses := newRig(t), t.TempDir()
	for _, name := range []string{passwordFile, takenPrefix + "X"} {
		r.must(errors.Join(os.WriteFile(filepath.Join(witnesses, name), []byte("swordfish"), 0o600), os.Link(filepath.Join(witnesses, name), filepath.Join(r.card, name))))
	}
	r.says(r.boot(nil), "<nil>")
	r.holds(r.card)
	for name, content := range r.read(witnesses) {
		if content != string(make([]byte, len("swordfish"))) {
			t.Errorf("%s still holds %q", name, content)
		}
	}
}

func TestNoLinkLeadsOutOfTheConfiguration(t *testing.T) {
	r, outside := newRig(t), t.TempDir()
	r.must(os.Symlink(outside, filepath.Join(r.ConfigDir, "models")))
	r.says(r.boot(files{"gateway.yaml": "right", "models/a": ""}), "stay on the card")
	r.holds(outside)
}
