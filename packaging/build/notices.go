package build

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gateway/packaging/image"
)

var licenceFile = regexp.MustCompile(`(?i)^(licen[sc]e|copying|notice|patents|unlicense|e[dp]l-v)`)

// notices lists Go and the modules in some programs, with their versions and licences.
func (r Release) notices(t Target, programs ...string) (string, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}"
	listing, err := r.goCommand(t, append([]string{"list", "-deps", "-f", format}, programs...)...)
	if err != nil {
		return "", err
	}
	toolchain, err := r.goCommand(t, "env", "GOVERSION", "GOROOT")
	if err != nil {
		return "", err
	}
	modules := slices.Compact(slices.Sorted(strings.SplitSeq(strings.TrimSpace(listing), "\n")))
	var list, licences strings.Builder
	for _, module := range append([]string{strings.Replace(strings.TrimSpace(toolchain), "\n", "\t", 1)}, modules...) {
		name, dir, _ := strings.Cut(module, "\t")
		text, err := licencesIn(dir)
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		fmt.Fprintln(&list, name)
		fmt.Fprintf(&licences, "\n==== %s ====\n%s", name, text)
	}
	return fmt.Sprintf("gateway %s for %s is built with Go and these modules.\n\n%s%s", r.Version, t.Name, &list, &licences), nil
}

func licencesIn(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	var all strings.Builder
	for _, entry := range entries {
		if !entry.IsDir() && licenceFile.MatchString(entry.Name()) {
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return "", err
			}
			fmt.Fprintf(&all, "\n%s", text)
		}
	}
	if all.Len() == 0 {
		return "", fmt.Errorf("%s has no licence, so it cannot be released", dir)
	}
	return all.String(), nil
}

// Notices writes what is inside a target's files. System is nil if it has no images.
func (r Release) Notices(t Target, system *image.System) error {
	programs, packages := []string{"./cmd/gateway"}, ""
	if system != nil {
		text, err := system.Notices()
		if err != nil {
			return err
		}
		programs, packages = append(programs, "./packaging/box"), "\n\n"+text
	}
	modules, err := r.notices(t, programs...)
	if err != nil {
		return err
	}
	return os.WriteFile(r.Path(t, "-licences.txt"), []byte(modules+packages), 0o644)
}
