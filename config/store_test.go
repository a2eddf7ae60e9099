package config

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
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

func named(name, model string) Change {
	return Change{Text: []byte("name: " + name), Files: map[string][]byte{"models/m": []byte(model)}, Origin: "test"}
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
	first := b.mustChange(t, named("a", "1"))
	b.mustChange(t, named("b", "2"))
	third := b.mustChange(t, named("c", "3"))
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
	b.mustChange(t, named("a", "1"))
	outdated, outside := named("b", "2"), named("b", "2")
	outdated.Base, outside.Files["../x"] = stale, nil
	if _, err := b.Change(t.Context(), outdated); !errors.Is(err, ErrConflict) {
		t.Errorf("an outdated change gives %v", err)
	}
	for _, change := range []Change{outside, named("[", "2"), named("no/name", "2")} {
		if _, err := b.Change(t.Context(), change); err == nil {
			t.Errorf("%s was accepted", change.Text)
		}
	}
	b.apply = func() error { return errors.New("the disk is full") }
	if _, err := b.Change(t.Context(), named("b", "2")); err == nil {
		t.Error("a change that could not be applied was accepted")
	}
	b.expect(t, "a", "1")
}

func TestCrashDuringChangeIsTakenBack(t *testing.T) {
	b := openBox(t, t.TempDir())
	b.mustChange(t, named("a", "1"))
	b.apply = func() error { panic("power cut") }
	func() {
		defer func() { _ = recover() }()
		b.mustChange(t, named("b", "2"))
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
