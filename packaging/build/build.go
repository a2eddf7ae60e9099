// Package build makes the files of a release.
package build

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"gateway/buffer"
	"gateway/packaging/deb"
	"gateway/packaging/debian"
	"gateway/packaging/image"
	"gateway/packaging/tool"
	"gateway/packaging/update"
)

// The limits that the project promises, in bytes.
const (
	largestBinary = 35_000_000
	largestImage  = 200_000_000
)

// Target is a kind of processor.
type Target struct {
	// Name is in the files' names; Go and Debian have their own.
	Name, Go, Debian string
	Boards           []image.Board
}

// Targets are all that a release is for.
var Targets = []Target{
	{"amd64", "amd64", "amd64", []image.Board{image.UEFI}},
	{"arm64", "arm64", "arm64", []image.Board{image.UEFI, image.RaspberryPi}},
	{"armv7", "arm", "armhf", nil},
}

// TargetNamed finds a target.
func TargetNamed(name string) (Target, error) {
	i := slices.IndexFunc(Targets, func(t Target) bool { return t.Name == name })
	if i < 0 {
		return Target{}, fmt.Errorf("there is no target %q; choose among amd64, arm64 and armv7", name)
	}
	return Targets[i], nil
}

// Release is what to build, and where.
type Release struct {
	Version string
	// Time is that of all files inside the packages and images.
	Time time.Time
	// Source is the repository, Out the folder for the results, and Work one for all else.
	Source, Out, Work string
	// Mirror is Debian's. By default it is the one that the machine's apt uses.
	Mirror string
}

var versionShape = regexp.MustCompile(`^\d[A-Za-z0-9.+~-]*$`)

// Check finds what would stop the build.
func (r Release) Check() error {
	if !versionShape.MatchString(r.Version) {
		return fmt.Errorf("%q cannot be a version; write one like 1.4.0 or 1.4.0~rc1", r.Version)
	}
	return errors.Join(deb.Needs.Check(), os.MkdirAll(r.Out, 0o755))
}

// Path returns the name of a result.
func (r Release) Path(t Target, ending string) string {
	return filepath.Join(r.Out, "gateway-"+r.Version+"-"+t.Name+ending)
}

func (r Release) goCommand(t Target, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	// With these, the result depends on nothing but the source and the version of Go.
	cmd.Dir, cmd.Env = r.Source, append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+t.Go, "GOAMD64=v1", "GOARM64=v8.0", "GOARM=7",
		"GOFLAGS=-trimpath -buildvcs=false", "GOWORK=off")
	return tool.Output(cmd)
}

func (r Release) compile(t Target, program, path string) error {
	_, err := r.goCommand(t, "build", "-ldflags=-s -w -buildid= -X main.release="+r.Version, "-o", path, program)
	return err
}

// Binary builds the gateway.
func (r Release) Binary(t Target) error {
	return cmp.Or(r.compile(t, "./cmd/gateway", r.Path(t, "")), announce(r.Path(t, ""), largestBinary))
}

// Deb packages the Binary.
func (r Release) Deb(t Target) (path string, err error) {
	notices, err := r.notices(t, "./cmd/gateway")
	if err != nil {
		return "", err
	}
	path = filepath.Join(r.Out, "gateway_"+r.Version+"_"+t.Debian+".deb")
	p := deb.Package{Version: r.Version, Arch: t.Debian, Binary: r.Path(t, ""), Notices: notices, Built: r.Time}
	return path, cmp.Or(p.Write(path), announce(path, largestBinary))
}

// Archive opens Debian's archive, with downloads kept in the user's cache.
func (r Release) Archive(t Target) (*debian.Archive, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	return debian.Open(filepath.Join(cache, "gateway-release"), t.Debian, r.Mirror)
}

// System makes the appliance's system around the Binary.
func (r Release) System(t Target) (*image.System, error) {
	box := filepath.Join(r.Work, "box-"+t.Name)
	if err := cmp.Or(image.Needs.Check(), r.compile(t, "./packaging/box", box)); err != nil {
		return nil, err
	}
	archive, err := r.Archive(t)
	if err != nil {
		return nil, err
	}
	system, err := image.NewSystem(archive, t.Debian, r.Work, r.Time)
	if err != nil {
		return nil, err
	}
	return system, system.Install(r.Path(t, ""), box)
}

func (r Release) packed(t Target) string {
	return filepath.Join(r.Work, r.Version+"-"+t.Name+".squashfs")
}

// Update packs a system into the file that updates a box, still unsigned.
func (r Release) Update(t Target, system *image.System) (path string, err error) {
	path, release := r.Path(t, ".update"), update.Release{Version: r.Version, Arch: t.Name, Format: buffer.Format}
	if err := system.Pack(r.packed(t), release); err != nil {
		return "", err
	}
	return path, cmp.Or(update.Create(path, release, r.packed(t)), announce(path, largestImage))
}

// Image makes a compressed disk that holds the system of Update.
func (r Release) Image(t Target, system *image.System, board image.Board) (path string, err error) {
	raw := filepath.Join(r.Work, "disk.img")
	defer os.Remove(raw)
	if err := system.WriteDisk(raw, board, r.packed(t)); err != nil {
		return "", err
	}
	path = r.Path(t, "-"+string(board)+".img.gz")
	return path, cmp.Or(compress(raw, path), announce(path, largestImage))
}

// compress uses gzip, which every program for flashing reads. What is not empty is compressed already.
func compress(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	packer, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // the level is valid
	_, err = io.Copy(packer, source)
	return errors.Join(err, packer.Close(), file.Close())
}

func announce(path string, limit int64) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() >= limit {
		return fmt.Errorf("%s has %d bytes, and must stay under %d", path, info.Size(), limit)
	}
	log.Printf("%6.1f MB  %s", float64(info.Size())/1e6, filepath.Base(path))
	return nil
}

// Checksums writes SHA256SUMS, for this version's files.
func (r Release) Checksums() error {
	paths, err := filepath.Glob(filepath.Join(r.Out, `gateway[_\-]`+r.Version+`[_\-]*`))
	var sums strings.Builder
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		hash, err := update.Hash(file)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%s  %s\n", hash, filepath.Base(path))
	}
	return errors.Join(err, os.WriteFile(filepath.Join(r.Out, "SHA256SUMS"), []byte(sums.String()), 0o644))
}
