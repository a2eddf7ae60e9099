package config

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/renameio/v2"
)

type box struct {
	*Store
	dir     string
	applied Name
	apply   func() error
}

func openBox(t *testing.T, dir string) *box {
	t.Helper()
	b := &box{dir: dir, apply: func() error { return nil }}
	var err error
	b.Store, err = OpenStore(StoreOptions{
		Path: filepath.Join(dir, "gateway.yaml"), HistoryDir: filepath.Join(dir, "history"), MayBeMissing: true, Check: (*Config).Err,
		Apply: func(_ context.Context, cfg *Config) error {
			err := errors.Join(cfg.Err(), b.apply())
			if err == nil {
				b.applied = cfg.Name
			}
			return err
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := b.Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
	return b
}

func holding(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "source")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func named(t *testing.T, name, model string) Change {
	return Change{Text: []byte("name: " + name), Files: map[string]string{"models/m": holding(t, model)}, Origin: "test"}
}

func (b *box) mustChange(t *testing.T, change Change) Version {
	t.Helper()
	version, err := b.Change(t.Context(), change)
	if err != nil {
		t.Fatal(err)
	}
	return version
}

func (b *box) expect(t *testing.T, name, model string) {
	t.Helper()
	text, _ := b.Read()
	stored, _ := os.ReadFile(filepath.Join(b.dir, "models/m"))
	if string(b.applied) != name || string(text) != "name: "+name || string(stored) != model || b.Running().Hash != Hash(text) {
		t.Errorf("%s runs, the file holds %q and the model %q; want %s and %s", b.applied, text, stored, name, model)
	}
}

func TestRollbackRestoresTextAndFiles(t *testing.T) {
	b := openBox(t, t.TempDir())
	first := b.mustChange(t, named(t, "a", "1"))
	b.mustChange(t, named(t, "b", "2"))
	third := b.mustChange(t, named(t, "c", "3"))
	for _, to := range []struct {
		Version
		name, model string
	}{{first, "a", "1"}, {third, "c", "3"}} {
		if _, err := b.Rollback(t.Context(), to.Number, Change{Origin: "test"}); err != nil {
			t.Fatal(err)
		}
		b.expect(t, to.name, to.model)
	}
}

func TestRefusedChangeLeavesEverything(t *testing.T) {
	b := openBox(t, t.TempDir())
	stale := b.Running().Hash
	b.mustChange(t, named(t, "a", "1"))
	outdated, outside := named(t, "b", "2"), named(t, "b", "2")
	outdated.Base, outside.Files["../x"] = stale, holding(t, "")
	if _, err := b.Change(t.Context(), outdated); !errors.Is(err, ErrConflict) {
		t.Errorf("an outdated change gives %v", err)
	}
	for _, change := range []Change{outside, named(t, "[", "2"), named(t, "no/name", "2")} {
		if _, err := b.Change(t.Context(), change); err == nil {
			t.Errorf("%s was accepted", change.Text)
		}
	}
	b.apply = func() error { return errors.New("the disk is full") }
	if _, err := b.Change(t.Context(), named(t, "b", "2")); err == nil {
		t.Error("a change that could not be applied was accepted")
	}
	b.expect(t, "a", "1")
}

func TestCrashDuringChangeIsTakenBack(t *testing.T) {
	b := openBox(t, t.TempDir())
	b.mustChange(t, named(t, "a", "1"))
	b.apply = func() error { panic("power cut") }
	func() {
		defer func() { _ = recover() }()
		b.mustChange(t, named(t, "b", "2"))
	}()
	b = openBox(t, b.dir)
	b.expect(t, "a", "1")
	if b.Running().Number != 2 {
		t.Errorf("a restart made version %d", b.Running().Number)
	}
}

func TestHistoryIsBounded(t *testing.T) {
	b := openBox(t, t.TempDir())
	for i := range KeptVersions + 5 {
		b.mustChange(t, Change{Text: fmt.Append(nil, "name: box", i)})
	}
	versions, _ := b.History()
	contents, _ := os.ReadDir(b.history.contentPath(""))
	if len(versions) != KeptVersions || len(contents) != KeptVersions {
		t.Errorf("%d versions with %d contents", len(versions), len(contents))
	}
}

func TestAFileAndAFolderCanSwapPlaces(t *testing.T) {
	b := openBox(t, t.TempDir())
	first := b.mustChange(t, named(t, "a", "1"))
	flat := Change{Text: []byte("name: b"), Files: map[string]string{"models": holding(t, "2")}, Remove: []string{"models/m"}}
	deep := named(t, "a", "1")
	deep.Remove = []string{"models"}
	for _, change := range []Change{flat, deep, flat} {
		before := b.Running().Hash
		b.apply = func() error { panic("power cut") }
		func() {
			defer func() { _ = recover() }()
			b.mustChange(t, change)
		}()
		if b = openBox(t, b.dir); b.Running().Hash != before {
			t.Fatal("the change was not taken back")
		}
		b.mustChange(t, change)
	}
	// A crash may have a rollback done twice.
	for range 2 {
		if _, err := b.Rollback(t.Context(), first.Number, Change{Remove: []string{"models"}}); err != nil {
			t.Fatal(err)
		}
		b.expect(t, "a", "1")
	}
}

func TestACrashLeavesNoHalfWrittenFile(t *testing.T) {
	b := openBox(t, t.TempDir())
	model := filepath.Join(b.dir, "model")
	if _, err := b.history.beginWrites([]string{model}); err != nil {
		t.Fatal(err)
	}
	half, err := renameio.NewPendingFile(model, renameio.WithTempDir(b.dir))
	if err != nil {
		t.Fatal(err)
	}
	defer half.Close()
	if openBox(t, b.dir); !isMissing(half.Name()) {
		t.Errorf("%s is still there", half.Name())
	}
}

func TestNamesInAnyScript(t *testing.T) {
	for written, want := range map[string]Name{"Mu\u0308hle": "M\u00fchle", "प्रेस": "प्रेस", "เครื่อง": "เครื่อง", "\u0308a": "", "a/b": ""} {
		var name Name
		if err := name.UnmarshalText([]byte(written)); name != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", written, name, err)
		}
	}
}
