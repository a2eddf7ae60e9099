package filesink

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// archive is the earlier files of a path, such as line-000007-2027-01-31.csv
// for line.csv. The number gives their order, since the date may be 1970.
type archive struct {
	path string
	keep int
}

type earlier struct {
	path   string
	number int64
}

func (a archive) nameParts() (stem, extension string) {
	extension = filepath.Ext(a.path)
	return strings.TrimSuffix(filepath.Base(a.path), extension), extension
}

// list returns the earlier files, oldest first.
func (a archive) list() (files []earlier, err error) {
	folder := filepath.Dir(a.path)
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	stem, extension := a.nameParts()
	pattern, err := regexp.Compile(`^` + regexp.QuoteMeta(stem) + `-(\d{6,18})-\d{4}-\d\d-\d\d` + regexp.QuoteMeta(extension) + `$`)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if match := pattern.FindStringSubmatch(entry.Name()); match != nil {
			number, _ := strconv.ParseInt(match[1], 10, 64)
			files = append(files, earlier{filepath.Join(folder, entry.Name()), number})
		}
	}
	slices.SortFunc(files, func(x, y earlier) int { return cmp.Compare(x.number, y.number) })
	return files, nil
}

// nextNumber is above those of all earlier files, and not below least, in case they were moved away.
func (a archive) nextNumber(least int64) (int64, error) {
	files, err := a.list()
	if len(files) > 0 {
		least = max(least, files[len(files)-1].number+1)
	}
	return max(least, 1), err
}

// take makes the file at the path an earlier one.
func (a archive) take(number int64, written time.Time) error {
	stem, extension := a.nameParts()
	name := filepath.Join(filepath.Dir(a.path), fmt.Sprintf("%s-%06d-%s%s", stem, number, written.Format(time.DateOnly), extension))
	if _, err := os.Lstat(name); err == nil {
		return fmt.Errorf("%s has appeared from elsewhere", name) // the next connection numbers past it
	}
	return os.Rename(a.path, name)
}

// prune deletes the oldest files, if only some are to be kept.
func (a archive) prune() error {
	if a.keep == 0 {
		return nil
	}
	files, err := a.list()
	for _, file := range files[:max(0, len(files)-a.keep)] {
		err = cmp.Or(err, os.Remove(file.path))
	}
	return err
}
