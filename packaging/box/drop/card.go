// Package drop takes in the files that a person has put on the card's FAT partition.
package drop

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The files that mean something by their names.
const (
	StatusFile   = "status.txt"
	SettingsFile = "box.yaml"
	ResetFile    = "factory-reset"
	readmeFile   = "readme.txt"
	configFile   = "gateway.yaml"
	remoteFile   = "remote.yaml"
	secretsFile  = "secrets.env"
	passwordFile = "password.txt"
)

var knownFiles = []string{StatusFile, SettingsFile, ResetFile, readmeFile, configFile, remoteFile, secretsFile, passwordFile}

// takenPrefix marks a file that has been taken in, and is still to be wiped.
const takenPrefix = ".taken-"

const largestText = 1 << 20

// Card is the mounted FAT partition.
type Card struct {
	dir string
	// files maps the name that each file goes by to its path.
	files map[string]string
	// unsure says that the card may hold more than files.
	unsure bool
}

// Open lists a card's files.
func Open(dir string) (*Card, error) {
	c := &Card{dir: dir, files: map[string]string{}}
	var errs error
	var doubled []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch meant := meantName(name); {
		case err != nil || name == ".":
			return err
		case strings.HasPrefix(name, takenPrefix) || !entry.IsDir() && isCopyOfSecret(name):
			errs = errors.Join(errs, wipe(filepath.Join(dir, name)))
		case isLitter(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case isLitter(entry.Name()) || entry.IsDir():
		case c.files[meant] != "":
			doubled = append(doubled, meant)
			errs = errors.Join(errs, fmt.Errorf("%s and %s mean the same, so neither is used and both stay on the card; keep only one", filepath.Base(c.files[meant]), name))
		default:
			c.files[meant] = filepath.Join(dir, name)
		}
		return nil
	})
	// If one of the two were moved, the other would replace it at the next start.
	for _, name := range doubled {
		delete(c.files, name)
	}
	c.unsure = len(doubled) > 0 || err != nil
	return c, errors.Join(errs, err)
}

// editorsCopy matches the backups and swap files that editors leave beside a file.
var editorsCopy = regexp.MustCompile(`^(.*/)?(?:([^/]+)~|\.([^/]+)\.(?:sw[op]|kate-swp)|#([^/]+)#)$`)

func isCopyOfSecret(name string) bool {
	original := meantName(editorsCopy.ReplaceAllString(name, "$1$2$3$4"))
	return editorsCopy.MatchString(name) && (original == passwordFile || original == secretsFile || isIdentity(original))
}

// isLitter knows what Windows, macOS, editors and fsck leave on a card.
func isLitter(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, ".") && name != ".env" || strings.HasSuffix(name, "~") || strings.HasPrefix(name, "fsck") && path.Ext(name) == ".rec" ||
		slices.Contains([]string{"system volume information", "$recycle.bin", "found.000", "thumbs.db", "desktop.ini", "__macosx"}, name)
}

// meantName sees through the letter case, and the .txt that Notepad adds and Explorer hides.
func meantName(name string) string {
	plain := func(name string) string {
		for name = strings.ToLower(name); strings.HasSuffix(name, ".txt"); {
			name = strings.TrimSuffix(name, ".txt")
		}
		return strings.NewReplacer(".yml", ".yaml", "_", "-", " ", "-").Replace(name)
	}
	if i := slices.IndexFunc(knownFiles, func(known string) bool { return plain(known) == plain(name) }); i >= 0 {
		return knownFiles[i]
	}
	switch folder, rest, below := strings.Cut(name, "/"); {
	case name == ".env":
		return secretsFile
	case path.Ext(plain(name)) == ".pub" && (!below || strings.EqualFold(folder, "keys")):
		base := path.Base(name)
		return "keys/" + base[:strings.LastIndex(strings.ToLower(base), ".pub")] + ".pub"
	case below && strings.EqualFold(folder, "secrets"):
		return "secrets/" + rest
	}
	return name
}

// Has reports whether a file is on the card.
func (c *Card) Has(name string) bool { return c.files[name] != "" }

// text reads a file in UTF-8, or in what its byte order mark says.
func (c *Card) text(name string) (string, error) {
	file, err := os.Open(c.files[name])
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), largestText+1))
	if len(text) > largestText {
		return "", fmt.Errorf("%s is larger than %d MB, so it is not the file that its name says", name, largestText>>20)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}

// garbled reports whether text has met bytes that are not UTF-8.
func garbled(text string) bool { return strings.ContainsRune(text, utf8.RuneError) }

// Remove overwrites files and deletes them. Each is renamed first, so that
// a power cut cannot leave zeros under a name that would be taken in again.
func (c *Card) Remove(names ...string) (err error) {
	for _, name := range names {
		from, taken := c.files[name], filepath.Join(c.dir, takenPrefix+rand.Text())
		failure := os.Rename(from, taken)
		if failure == nil {
			failure = syncAll(filepath.Dir(from), c.dir)
		}
		if failure == nil {
			failure = wipe(taken)
		}
		if delete(c.files, name); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s could not be removed from the card: %w", name, failure))
		}
		for dir := filepath.Dir(from); dir != c.dir && os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
	}
	return err
}

func wipe(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	zeros := make([]byte, 64<<10)
	for left := info.Size(); left > 0 && err == nil; left -= int64(len(zeros)) {
		_, err = file.Write(zeros[:min(left, int64(len(zeros)))])
	}
	return errors.Join(err, file.Sync(), os.Remove(path))
}

func syncAll(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
