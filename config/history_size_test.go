package config

import (
	"fmt"
	"os"
	"testing"
)

func TestLargeFilesShortenTheHistory(t *testing.T) {
	for size, want := range map[int64]int{1: 6, keptBytes / 3: 4, 2 * keptBytes: 2} {
		h := history{dir: t.TempDir()}
		for i := range 6 {
			hash, err := h.keep(fmt.Append(nil, "model ", i))
			if err != nil || os.Truncate(h.contentPath(hash), size) != nil {
				t.Fatal("cannot make a sparse file: ", err)
			}
			h.add(nil, Version{Replaced: map[string]string{"model": hash}})
		}
		if versions, _ := h.versions(); len(versions) != want || versions[want-1].Number != 6 || versions[want-1].Replaced == nil {
			t.Errorf("with files of %d bytes: got %v, want the last %d", size, versions, want)
		}
	}
}
