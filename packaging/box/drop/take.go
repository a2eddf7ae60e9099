package drop

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gateway/internal/durable"
	"gateway/internal/signature"
	"gateway/packaging/tool"
)

// Box is where a card's files go. The daemon does not run meanwhile.
type Box struct {
	// ConfigDir belongs to the daemon's user, Owner, and OwnDir to root.
	ConfigDir, OwnDir string
	Owner             int
	// Check finds the mistakes of the configuration in a folder.
	Check       func(dir string, secrets Secrets) error
	SetPassword func(password string) error
}

// KeysDir holds the keys that may sign an update.
func (b Box) KeysDir() string { return filepath.Join(b.OwnDir, signature.KeysDir) }

func (b Box) secretsPath() string  { return filepath.Join(b.OwnDir, "secrets.json") }
func (b Box) settingsPath() string { return filepath.Join(b.OwnDir, SettingsFile) }

// Secrets returns all that have been dropped so far.
func (b Box) Secrets() (Secrets, error) {
	secrets := Secrets{}
	return secrets, durable.ReadJSON(b.secretsPath(), &secrets)
}

// Settings returns the last that had no mistakes.
func (b Box) Settings() Settings {
	text, _ := os.ReadFile(b.settingsPath()) // without the file, the defaults hold
	settings, err := ParseSettings(string(text))
	if err != nil {
		settings, _ = ParseSettings("")
	}
	return settings
}

// Take moves a card's files in, and returns their mistakes. One file's mistake holds up no other.
func (b Box) Take(card *Card) error {
	return errors.Join(b.takeSettings(card), b.takeSecrets(card), b.takePassword(card), b.takeKeys(card), b.takeIdentity(card), b.takeConfiguration(card))
}

func (b Box) takeSettings(card *Card) error {
	if !card.Has(SettingsFile) {
		if card.unsure {
			return nil
		}
		return durable.Remove(b.settingsPath())
	}
	text, err := card.text(SettingsFile)
	if err == nil {
		_, err = ParseSettings(text)
	}
	if err != nil {
		return fmt.Errorf("%w\n%s is not used, and the earlier settings hold", err, SettingsFile)
	}
	if before, _ := os.ReadFile(b.settingsPath()); string(before) == text {
		return nil
	}
	return durable.WriteFile(b.settingsPath(), []byte(text))
}

func (b Box) takeSecrets(card *Card) error {
	if !card.Has(secretsFile) {
		return nil
	}
	text, err := card.text(secretsFile)
	if err != nil {
		return err
	}
	secrets, _ := b.Secrets() // a damaged file is replaced
	mistakes := secrets.add(text)
	if err := durable.WriteJSON(b.secretsPath(), secrets); err != nil {
		return err
	}
	return errors.Join(mistakes, card.Remove(secretsFile))
}

func (b Box) takePassword(card *Card) error {
	if !card.Has(passwordFile) {
		return nil
	}
	text, err := card.text(passwordFile)
	if err != nil {
		return err
	}
	if password := strings.TrimSpace(text); strings.Contains(password, "\n") {
		err = errors.New("it has several lines, and should hold only the password")
	} else if garbled(password) {
		err = errors.New("it is not saved as UTF-8")
	} else {
		err = b.SetPassword(password)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w; the file was removed, and the password is as it was", passwordFile, err)
	}
	return errors.Join(err, card.Remove(passwordFile))
}

func (c *Card) names(matches func(name string) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.files)), func(name string) bool { return !matches(name) })
}

func isKey(name string) bool { return path.Dir(name) == signature.KeysDir && path.Ext(name) == ".pub" }

// takeKeys replaces all keys, which is how one is withdrawn.
func (b Box) takeKeys(card *Card) (mistakes error) {
	names := card.names(isKey)
	for _, name := range names {
		if _, err := signature.ReadKey(card.files[name]); err != nil {
			mistakes = errors.Join(mistakes, errors.New(strings.ReplaceAll(err.Error(), card.dir+"/", "")))
		}
	}
	if mistakes != nil {
		return fmt.Errorf("%w\nthe keys that the box trusts are as they were", mistakes)
	} else if len(names) == 0 {
		return nil
	}
	for dir, owner := range map[string]int{b.OwnDir: os.Getuid(), b.ConfigDir: b.Owner} {
		err := replace(dir, func(draft string) error {
			return errors.Join(os.RemoveAll(filepath.Join(draft, signature.KeysDir)), card.copy(names, draft, owner))
		})
		if err != nil {
			return err
		}
	}
	return card.Remove(names...)
}

func isIdentity(name string) bool { return name == remoteFile || strings.HasPrefix(name, "secrets/") }

// takeIdentity moves the files that hold secrets, whatever becomes of the configuration.
func (b Box) takeIdentity(card *Card) error {
	names := card.names(isIdentity)
	if len(names) == 0 {
		return nil
	}
	if err := replace(b.ConfigDir, func(draft string) error { return card.copy(names, draft, b.Owner) }); err != nil {
		return err
	}
	return card.Remove(names...)
}

// takeConfiguration moves all other files or none, so that a mistake can be mended on the card.
func (b Box) takeConfiguration(card *Card) (mistakes error) {
	names := card.names(func(name string) bool {
		if err := card.misplaced(name); err != nil {
			mistakes = errors.Join(mistakes, err)
			return false
		}
		return name == configFile || !slices.Contains(knownFiles, name) && !isKey(name) && !isIdentity(name)
	})
	if len(names) == 0 {
		return mistakes
	}
	secrets, _ := b.Secrets() // Check names those that are missing
	err := replace(b.ConfigDir, func(draft string) error {
		if card.unsure {
			return errors.New("they may belong with one that could not be taken")
		}
		if err := card.copy(names, draft, b.Owner); err != nil {
			return err
		}
		if _, err := os.Stat(filepath.Join(draft, configFile)); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("there is no %s beside them, in the card's top folder", configFile)
		}
		return b.Check(draft, secrets)
	})
	if err != nil {
		return errors.Join(mistakes, fmt.Errorf("these files are not used, and stay on the card: %s\n%w", strings.Join(names, ", "), err))
	}
	return errors.Join(mistakes, card.Remove(names...))
}

// misplaced knows the files that must stay, and that a person has to hear of.
func (c *Card) misplaced(name string) error {
	switch strings.ToLower(path.Ext(name)) {
	case ".update":
		return fmt.Errorf("%s is not installed from the card; upload it on the page", name)
	case ".key":
		if text, _ := c.text(name); strings.HasPrefix(text, "untrusted comment:") {
			return fmt.Errorf("%s is your SECRET signing key; take it off the card, since the box needs only the .pub file", name)
		}
	}
	return nil
}

// replace changes a copy of a folder, and then swaps the two in one step.
func replace(dir string, change func(draft string) error) error {
	draft := dir + ".draft"
	defer os.RemoveAll(draft)
	if err := errors.Join(os.RemoveAll(draft), tool.Run("cp", "-al", dir, draft)); err != nil {
		return err
	}
	if err := change(draft); err != nil {
		return err
	}
	if err := unix.Renameat2(unix.AT_FDCWD, draft, unix.AT_FDCWD, dir, unix.RENAME_EXCHANGE); err != nil {
		return err
	}
	return syncAll(filepath.Dir(dir))
}

// copy follows no link out of dir, since the daemon may have made those.
func (c *Card) copy(names []string, dir string, owner int) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range names {
		if err := copyFile(c.files[name], root, name, owner); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from string, root *os.Root, name string, owner int) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	// What is there is a link to the file in use.
	if err := errors.Join(root.MkdirAll(path.Dir(name), 0o750), root.RemoveAll(name)); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	for ; name != "."; name = path.Dir(name) {
		err = errors.Join(err, root.Lchown(name, owner, -1))
	}
	return errors.Join(err, file.Sync(), file.Close())
}
