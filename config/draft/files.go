package draft

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"gateway/internal/spec"
)

// File is a file that a configuration names.
type File struct {
	Name string
	Place
	// Variable marks a ${file:NAME}, and Secret that or a private key.
	Variable, Secret bool
}

// Files lists the files that a text names, in settings and in variables.
func (s *Secrets) Files(text string) (files []File) {
	root, _ := spec.Parse([]byte(text), func(reference string) (string, error) {
		name, fallback, _ := strings.Cut(reference, ":-")
		return cmp.Or(os.Getenv(name), fallback), nil
	})
	for path, node := range walk(root) {
		for _, name := range referencesIn(node.Written) {
			if name, isFile := strings.CutPrefix(name, "file:"); isFile {
				files = append(files, File{strings.TrimSpace(name), placeOf(node), true, true})
			}
		}
		if last := path[len(path)-1]; node.Shape == spec.Scalar && (slices.Contains(s.files, last) || slices.Contains(s.files, path[0])) {
			files = append(files, File{node.Text, placeOf(node), false, last == "key"})
		}
	}
	return files
}
