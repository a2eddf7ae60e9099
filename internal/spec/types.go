package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Secret is a password or token. It prints as a mask; convert it to a string to use it.
type Secret string

// Mask stands in for a secret.
const Mask = "***"

// String hides the secret.
func (Secret) String() string { return Mask }

// Path is the name of a file, resolved against the configuration's folder. It need not exist.
type Path string

// File is a file that is read with the configuration. Its content is part of
// what a step's state belongs to.
type File struct {
	Path string
	Data []byte
}

// MaxFileSize is the largest File.
const MaxFileSize = 64 << 20

// Expr is the text of an expression.
type Expr string

// Map is a mapping that keeps the order in which it was written.
type Map[T any] []Entry[T]

// Entry is one pair of a Map.
type Entry[T any] struct {
	Name  string
	Value T
}

// Names lists the map's keys.
func (m Map[T]) Names() []string {
	names := make([]string, len(m))
	for i, entry := range m {
		names[i] = entry.Name
	}
	return names
}

func (Map[T]) isMap() {}

var (
	durationShape = regexp.MustCompile(`^-?(\d+(\.\d+)?(ns|us|µs|ms|s|m|h|d|w))+$`)
	daysOrWeeks   = regexp.MustCompile(`[\d.]+[dw]`)
)

// ParseDuration reads a duration such as 300ms, 5m, 1h30m or 1d.
func ParseDuration(text string) (time.Duration, error) {
	compact := strings.ReplaceAll(text, " ", "")
	if compact == "0" {
		return 0, nil
	}
	if _, err := strconv.ParseFloat(compact, 64); err == nil {
		return 0, fmt.Errorf("a duration needs a unit, as in %[1]sms, %[1]ss or %[1]sm", compact)
	}
	if !durationShape.MatchString(compact) {
		return 0, errors.New("write a duration like 300ms, 5s, 10m, 1h or 1d")
	}
	inHours := daysOrWeeks.ReplaceAllStringFunc(compact, func(part string) string {
		count, _ := strconv.ParseFloat(part[:len(part)-1], 64)
		if strings.HasSuffix(part, "w") {
			count *= 7
		}
		return strconv.FormatFloat(count*24, 'f', -1, 64) + "h"
	})
	duration, err := time.ParseDuration(inHours)
	if err != nil || duration.Abs() > MaxDuration {
		return 0, errors.New("a duration can be at most 100 years")
	}
	return duration, nil
}

// MaxDuration keeps a time plus a duration within the range of nanoseconds.
const MaxDuration = 100 * 366 * 24 * time.Hour
