package spec

import (
	"errors"
	"strings"

	"github.com/dustin/go-humanize"
)

// Size is an amount of disk, in bytes.
type Size int64

const leastSize, mostSize = 1_000_000, 1 << 50

// UnmarshalText reads a size such as 500MB or 2GiB.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes < leastSize || bytes > mostSize || strings.Contains(string(text), ",") {
		return errors.New("write a size of at least 1MB, like 500MB or 1.5GB")
	}
	*s = Size(bytes)
	return nil
}
