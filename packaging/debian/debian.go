// Package debian unpacks Debian's packages into a folder, for any architecture.
// It needs no root, runs none of their code, and leaves the machine's own packages alone.
package debian

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"gateway/packaging/tool"
)

const (
	suite         = "trixie"
	defaultMirror = "http://deb.debian.org/debian"
	keyring       = "/usr/share/keyrings/debian-archive-keyring.gpg"
)

// Needs are the programs that an Archive runs.
var Needs = tool.Needs{"apt-get": "apt", "dpkg-deb": "dpkg"}

// Package is one version of a package.
type Package struct {
	Name, Version string
}

// Archive is Debian's stable release with its security updates, for one architecture.
type Archive struct {
	dir, arch string
}

// Open fetches the lists of packages. Downloads are kept in cache. Without a mirror, it takes the machine's.
func Open(cache, arch, mirror string) (*Archive, error) {
	a := &Archive{dir: filepath.Join(cache, suite+"-"+arch), arch: arch}
	main, security := mirror, strings.TrimSuffix(mirror, "/")+"-security"
	if mirror == "" {
		main, security = cmp.Or(machinesMirror("Debian"), defaultMirror), cmp.Or(machinesMirror("Debian-Security"), defaultMirror+"-security")
	}
	sources := fmt.Sprintf("deb [signed-by=%[1]s target=Packages] %[2]s %[4]s main non-free-firmware\ndeb [signed-by=%[1]s target=Packages] %[3]s %[4]s-security main\n",
		keyring, main, security, suite)
	err := errors.Join(os.MkdirAll(a.path("lists/partial"), 0o755), os.MkdirAll(a.path("archives/partial"), 0o755),
		os.WriteFile(a.path("sources.list"), []byte(sources), 0o644))
	if err == nil {
		_, err = a.apt("update", "--error-on=any")
	}
	return a, err
}

func machinesMirror(label string) string {
	uris, _ := tool.Output(exec.Command("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: "+label)) // there may be none
	first, _, _ := strings.Cut(uris, "\n")
	return first
}

func (a *Archive) path(name string) string { return filepath.Join(a.dir, name) }

// apt keeps the machine's proxies and credentials, but has sources and state of its own.
func (a *Archive) apt(args ...string) (string, error) {
	for _, option := range []string{
		"Dir::Etc::sourcelist=" + a.path("sources.list"), "Dir::Etc::sourceparts=-", "Dir::Etc::preferences=-", "Dir::Etc::preferencesparts=-",
		"Dir::State::lists=" + a.path("lists"), "Dir::State::status=/dev/null", "Dir::Cache=" + a.dir, "Dir::Cache::pkgcache=pkgcache.bin",
		"APT::Architecture=" + a.arch, "APT::Architectures=" + a.arch, "APT::Default-Release=", "APT::Install-Recommends=false", "Acquire::Retries=3",
	} {
		args = append(args, "-o", option)
	}
	cmd := exec.Command("apt-get", args...)
	cmd.Dir, cmd.Env = a.path("archives"), append(os.Environ(), "LC_ALL=C")
	return tool.Output(cmd)
}

var plannedInstall = regexp.MustCompile(`(?m)^Inst (\S+) \((\S+)`)

// Resolve lists the named packages and all that they depend on, by name.
func (a *Archive) Resolve(names ...string) ([]Package, error) {
	plan, err := a.apt(append([]string{"install", "--simulate"}, names...)...)
	var packages []Package
	for _, match := range plannedInstall.FindAllStringSubmatch(plan, -1) {
		packages = append(packages, Package{Name: match[1], Version: match[2]})
	}
	slices.SortFunc(packages, func(a, b Package) int { return cmp.Compare(a.Name, b.Name) })
	return packages, err
}

// Unpack puts the files of packages into dir.
func (a *Archive) Unpack(dir string, packages []Package) error {
	download := []string{"download"}
	for _, p := range packages {
		download = append(download, p.Name+"="+p.Version)
	}
	if _, err := a.apt(download...); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for _, p := range packages {
		group.Go(func() error {
			files, _ := filepath.Glob(a.path("archives/" + p.Name + "_" + strings.ReplaceAll(p.Version, ":", "%3a") + "_*.deb"))
			if len(files) != 1 {
				return fmt.Errorf("apt-get did not download %s %s", p.Name, p.Version)
			}
			return tool.Run("dpkg-deb", "--extract", files[0], dir)
		})
	}
	return group.Wait()
}
