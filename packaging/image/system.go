// Package image builds the appliance's system from Debian's packages, and disks that hold it.
// It needs no root, mounts nothing, and runs no code of the target.
package image

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/durable"
	"gateway/packaging/deb"
	"gateway/packaging/debian"
	"gateway/packaging/tool"
	"gateway/packaging/update"
)

//go:embed all:overlay boot
var files embed.FS

// Needs are the programs that building an image runs.
var Needs = tool.Needs{
	"apt-get": "apt", "dpkg-deb": "dpkg", "cpio": "cpio", "depmod": "kmod", "mksquashfs": "squashfs-tools",
	"mkfs.fat": "dosfstools", "mcopy": "mtools", "sfdisk": "fdisk",
}

var (
	packages = []string{
		"base-files", "busybox-static", "ca-certificates", "dosfstools", "e2fsprogs", "fdisk", "firmware-realtek", "kmod", "mount",
		"systemd", "systemd-resolved", "systemd-timesyncd", "udev", "util-linux",
		"libidn2-0", // without it, systemd-resolved cannot read the name of the box
	}
	// Other packages depend on these, but nothing on the box would run them.
	unused = []string{"dbus", "debconf", "init-system-helpers", "libdbus", "libdb5", "libexpat", "liblastlog", "libpam-", "libsqlite", "mawk"}

	// pruned is all that a general system needs and this one does not. Each unit and rule costs time at boot.
	pruned = []string{
		"boot/*", "home", "var/*", "etc/systemd/*", "etc/modprobe.d", "usr/share/man", "usr/share/locale", "usr/share/info", "usr/share/lintian",
		"usr/share/bash-completion", "usr/share/zsh", "usr/share/doc/*/*.gz", "usr/share/ca-certificates", "usr/lib/*-linux-gnu/gconv", "usr/lib/linux-image-*",
		"usr/lib/firmware/realtek", "usr/lib/firmware/rtl_bt", "usr/lib/firmware/rtlwifi", "usr/lib/firmware/rtw*",
		"usr/lib/systemd/catalog", "usr/lib/systemd/*-generators", "usr/lib/systemd/*.conf.d", "usr/lib/systemd/network/[78]*", "usr/lib/systemd/user",
		"usr/lib/systemd/system/*.wants", "usr/lib/systemd/system/tmp.mount", "usr/lib/systemd/system/systemd-networkd-persistent-storage.service",
		"usr/lib/systemd/system/systemd-remount-fs.service", "usr/lib/systemd/system/modprobe@.service",
		"usr/lib/udev/hwdb.d", "usr/lib/udev/rules.d/60-[a-r]*", "usr/lib/udev/rules.d/60-sensor*", "usr/lib/udev/rules.d/6[1-9]-*", "usr/lib/udev/rules.d/7*",
		"usr/lib/udev/rules.d/9*",
	}

	links = map[string]string{"usr/bin/sh": "busybox", "usr/bin/cp": "busybox", "usr/bin/kill": "busybox", "etc/mtab": "../proc/self/mounts"}
)

// System is the tree of files that a slot holds.
type System struct {
	// Dir is the tree. It may be changed before Pack.
	Dir string
	// Packages are those that went into it, or into its disks.
	Packages []debian.Package

	arch    string
	archive *debian.Archive
	// spareDir holds the files for the Boot partition.
	spareDir string
	built    time.Time
}

// NewSystem makes all of a system but the gateway, in a folder of its own below work.
// Built is the time of its files, and the earliest that its clock will believe.
func NewSystem(archive *debian.Archive, arch, work string, built time.Time) (*System, error) {
	s := &System{Dir: filepath.Join(work, arch, "root"), spareDir: filepath.Join(work, arch, "spare"), arch: arch, archive: archive, built: built}
	for _, step := range []func() error{s.unpack, s.gatherCertificates, s.prepareKernel, s.configure} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *System) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *System) unpack() error {
	all, err := s.archive.Resolve(packages...)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(p debian.Package) bool { return hasAnyPrefix(p.Name, unused...) })
	kernel, err := s.only("linux-image-"+s.arch, "linux-image-")
	if err != nil {
		return err
	}
	s.Packages = append(all, kernel...) //nolint:gocritic // all is not used again
	// base-files has the links, such as /lib, through which others may unpack.
	base := slices.IndexFunc(all, func(p debian.Package) bool { return p.Name == "base-files" })
	if err := errors.Join(s.archive.Unpack(s.Dir, all[base:base+1]), s.archive.Unpack(s.Dir, slices.Concat(kernel, all))); err != nil {
		return err
	}
	// systemd believes no time before its own build either.
	info, err := os.Stat(s.path("usr/lib/systemd/systemd"))
	if err == nil && info.ModTime().After(s.built) {
		s.built = info.ModTime()
	}
	return err
}

// only resolves a package, and leaves out those of its dependencies that do not start with prefix.
func (s *System) only(name, prefix string) ([]debian.Package, error) {
	all, err := s.archive.Resolve(name)
	return slices.DeleteFunc(all, func(p debian.Package) bool { return !strings.HasPrefix(p.Name, prefix) }), err
}

// unpackSpare fetches a package for the Boot partition. Its licence goes with the system's.
func (s *System) unpackSpare(name string) error {
	found, err := s.only(name, name)
	if err == nil {
		err = s.archive.Unpack(s.spareDir, found)
	}
	s.Packages = append(s.Packages, found...)
	return err
}

func hasAnyPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func glob(pattern string) []string {
	matches, _ := filepath.Glob(pattern) // the patterns are constants
	return matches
}

func (s *System) gatherCertificates() error {
	var all []byte
	for _, path := range glob(s.path("usr/share/ca-certificates/mozilla/*.crt")) {
		certificate, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		all = append(all, certificate...)
	}
	return s.Put("etc/ssl/certs/ca-certificates.crt", all, 0o644)
}

func (s *System) configure() (err error) {
	for _, pattern := range pruned {
		for _, path := range glob(s.path(pattern)) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	for _, name := range []string{"linux", "initrd"} {
		err = errors.Join(err, os.Rename(filepath.Join(s.spareDir, name), s.path("boot/"+name)))
	}
	for _, name := range slices.Sorted(maps.Keys(links)) {
		err = errors.Join(err, os.Symlink(links[name], s.path(name)))
	}
	overlay, _ := fs.Sub(files, "overlay") // the name is valid
	return errors.Join(err, os.CopyFS(s.Dir, overlay), os.CopyFS(s.Dir, deb.Files()), os.MkdirAll(s.path("etc/gateway"), 0o755),
		s.Put("usr/lib/clock-epoch", nil, 0o644))
}

// Put adds a file to the system, or replaces one.
func (s *System) Put(name string, content []byte, mode fs.FileMode) error {
	return put(s.path(name), content, mode)
}

func put(path string, content []byte, mode fs.FileMode) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, mode), os.Chmod(path, mode))
}

// Install adds the programs: the gateway, and packaging/box.
func (s *System) Install(gateway, box string) error {
	return errors.Join(tool.Run("install", "-D", gateway, s.path("usr/bin/gateway")), tool.Run("install", "-D", box, s.path("usr/lib/gateway/box")))
}

// Pack writes the system as a slot holds it.
func (s *System) Pack(path string, release update.Release) error {
	if err := durable.WriteJSON(s.path("usr/lib/gateway/release.json"), release); err != nil {
		return err
	}
	// GRUB reads the kernel from here, and knows no zstd.
	when := strconv.FormatInt(s.built.Unix(), 10)
	return tool.Run("mksquashfs", s.Dir, path, "-noappend", "-quiet", "-no-progress", "-all-root", "-no-xattrs", "-all-time", when, "-mkfs-time", when,
		"-comp", "gzip", "-Xcompression-level", "3", "-action", "uncompressed@name(*.ko.xz)||name(initrd)", "-action", "chmod(u-s,g-s)@type(f)")
}

// Notices lists the packages with their versions and licences.
func (s *System) Notices() (string, error) {
	var list, licences strings.Builder
	for _, p := range s.Packages {
		fmt.Fprintln(&list, p.Name, p.Version)
		// Some packages share the file of another from the same source.
		for _, dir := range []string{s.Dir, s.spareDir} {
			if text, err := os.ReadFile(filepath.Join(dir, "usr/share/doc", p.Name, "copyright")); err == nil {
				fmt.Fprintf(&licences, "\n==== %s %s ====\n\n%s", p.Name, p.Version, text)
			}
		}
	}
	for _, path := range glob(s.path("usr/share/common-licenses/*-[0-9]*")) {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&licences, "\n==== /usr/share/common-licenses/%s ====\n\n%s", filepath.Base(path), text)
	}
	return "The image holds these packages of Debian. Their sources are at https://snapshot.debian.org/, by name and version.\n\n" +
		list.String() + licences.String(), nil
}
