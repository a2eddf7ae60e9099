package drop

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"gateway/packaging/tool"
)

// refusedSuffix marks a file that GoBack has put aside.
const refusedSuffix = ".refused"

func (b Box) rememberedDir() string { return b.ConfigDir + ".before-trial" }

// Remember keeps the configuration at the start of a trial, since the new version may take one that the old cannot run.
func (b Box) Remember() error {
	return errors.Join(b.Forget(), tool.Run("cp", "-al", b.ConfigDir, b.rememberedDir()))
}

// Forget drops what Remember has kept.
func (b Box) Forget() error { return os.RemoveAll(b.rememberedDir()) }

// GoBack runs after a fallback. It restores what Remember has kept if the present configuration cannot run, and says so.
func (b Box) GoBack() error {
	if _, err := os.Stat(b.rememberedDir()); err != nil {
		return nil //nolint:nilerr // no trial has begun
	}
	secrets, _ := b.Secrets() // Check names those that are missing
	mistakes := b.Check(b.ConfigDir, secrets)
	if mistakes == nil {
		return b.Forget()
	}
	err := replace(b.ConfigDir, func(draft string) error {
		if err := b.copyBack(draft); err != nil {
			return err
		}
		return b.Check(draft, secrets)
	})
	if err != nil {
		return b.Forget() // it is no better, and the daemon reports the mistakes
	}
	return errors.Join(fmt.Errorf("the configuration was changed during the update's trial, and is as before again, because this version says:\n%w", mistakes), b.Forget())
}

// copyBack deletes nothing, since a file sink may write to the folder too.
func (b Box) copyBack(draft string) error {
	root, err := os.OpenRoot(draft)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(os.DirFS(b.rememberedDir()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		was, err := entry.Info()
		if err != nil {
			return err
		}
		if now, err := root.Lstat(name); err == nil && os.SameFile(was, now) {
			return nil
		} else if err == nil {
			if err := root.Rename(name, name+refusedSuffix); err != nil {
				return err
			}
		}
		return copyFile(filepath.Join(b.rememberedDir(), name), root, name, b.Owner)
	})
}
